import type { RegistryPolicy } from "../../vmm/index.ts";
import { untraced } from "../../vmm/sys/trace.ts";
import { ApiError, tryAgain } from "../errors.ts";
import { INTERRUPTED } from "./records.ts";

export interface BuildSettings {
  registries: RegistryPolicy;
  /** For each team, on this node. Further ones wait. */
  parallelBuilds: number;
  timeoutMs: number;
  /** How long cached steps, image layers and uploads stay when nothing uses them. */
  cacheLifeMs: number;
  maxUploadBytes: number;
}

const MAX_WAITING_JOBS = 1000;

/** A build's id, or a symbol for a push, of which the database knows nothing. */
type JobId = string | symbol;

interface QueuedJob {
  teamId: string;
  /** Jobs that do the same work take turns, so that all but the first find its result in the cache. */
  workId: JobId;
  controller: AbortController;
  ended: Promise<unknown>;
  /** Present while it waits for its turn. */
  admit?: () => void;
}

/** The builds and pushes that this node is running. They outlive the requests that started them. */
export class BuildQueue implements AsyncDisposable {
  readonly #jobs = new Map<JobId, QueuedJob>();
  #stopped?: ApiError;

  constructor(private readonly settings: Pick<BuildSettings, "parallelBuilds" | "timeoutMs">) {}

  get buildIds(): string[] {
    return [...this.#jobs.keys()].filter((id) => typeof id === "string");
  }

  assertRoomFor(teamId: string): void {
    if (this.#stopped) throw tryAgain("The server is stopping");
    if (this.#jobsOf(teamId).filter(({ admit }) => admit).length < MAX_WAITING_JOBS) return;
    throw new ApiError("busy", `The team has ${MAX_WAITING_JOBS} builds waiting already`, { retry: true });
  }

  /** Calls `work` in the team's turn, or as soon as the job is cancelled: the signal then says why. */
  run<T>(id: JobId, teamId: string, work: (signal: AbortSignal) => Promise<T>, workId = id): Promise<T> {
    const controller = new AbortController();
    const turn = Promise.withResolvers<void>();
    const ended = untraced(async () => {
      await turn.promise;
      const { timeoutMs } = this.settings;
      const tooLong = `It took longer than the limit of ${timeoutMs / 1000} s (BROOD_BUILD_TIMEOUT)`;
      const timer = setTimeout(() => controller.abort(new ApiError("timed_out", tooLong)), timeoutMs);
      try {
        return await work(controller.signal);
      } finally {
        clearTimeout(timer);
        this.#jobs.delete(id);
        this.#admitNext(teamId);
      }
    });
    this.#jobs.set(id, { teamId, workId, controller, ended, admit: turn.resolve });
    if (this.#stopped) this.cancel(id, this.#stopped);
    this.#admitNext(teamId);
    return ended;
  }

  cancel(id: JobId, reason: ApiError): void {
    const job = this.#jobs.get(id);
    job?.controller.abort(reason);
    if (job) admit(job);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#stopped = new ApiError("unavailable", INTERRUPTED.message);
    for (const id of this.#jobs.keys()) this.cancel(id, this.#stopped);
    await Promise.allSettled([...this.#jobs.values()].map(({ ended }) => ended));
  }

  #jobsOf(teamId: string): QueuedJob[] {
    return [...this.#jobs.values()].filter((job) => job.teamId === teamId);
  }

  #admitNext(teamId: string): void {
    const firstOfEach = [...Map.groupBy(this.#jobsOf(teamId), ({ workId }) => workId).values()].map(([job]) => job);
    firstOfEach.slice(0, this.settings.parallelBuilds || 1).forEach(admit);
  }
}

function admit(job: QueuedJob): void {
  job.admit?.();
  job.admit = undefined;
}
