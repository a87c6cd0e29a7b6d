import { runPeriodically } from "../../vmm/sys/periodic.ts";
import { ApiError } from "../errors.ts";
import type { Services } from "../services.ts";
import { expireCache } from "./cache.ts";
import { expireLogs } from "./log.ts";
import { failAbandoned, failBuildsOfNode, reportAlive } from "./records.ts";

/** Settles what an earlier server left, then looks after the builds. Disposing it ends those that are running. */
export async function tendBuilds(services: Services): Promise<AsyncDisposable> {
  const { db, builder, log, nodeId } = services;
  await failBuildsOfNode(db, nodeId);
  await expireUnused(services);
  const upkeep = new AsyncDisposableStack();
  upkeep.use(runPeriodically("report on running builds", 2000, log, () => cancelUnwanted(services)));
  upkeep.use(runPeriodically("expire the build cache", 60_000, log, () => expireUnused(services)));
  upkeep.use(builder);
  return upkeep;
}

async function cancelUnwanted({ db, builder }: Services): Promise<void> {
  const running = builder.buildIds;
  const wanted = new Set(running.length > 0 ? await reportAlive(db, running) : []);
  for (const id of running) if (!wanted.has(id)) builder.cancel(id, new ApiError(409, "Its template was deleted"));
}

async function expireUnused({ db, builder }: Services): Promise<void> {
  const unusedSince = new Date(Date.now() - builder.settings.cacheLifeMs);
  await failAbandoned(db);
  await expireLogs(db);
  await expireCache(db, unusedSince);
  await builder.uploads.expire(unusedSince);
}
