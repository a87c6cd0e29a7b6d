// The storage daemon. Its supervisor runs it as `main.ts RUN_DIR BUILD NUMBER`, with /dev/fuse already open.
// It has no orderly way to restart: every start after the first is a recovery.
import { SpaceReserve } from "../../layers/disk-space.ts";
import { SharedStacks } from "../../layers/shared-stacks.ts";
import { openLayerSources } from "../../remote/layer-sources.ts";
import { messageOf } from "../../sys/errors.ts";
import { exists, remove } from "../../sys/files-sync.ts";
import { setOomScore } from "../../sys/oom-score.ts";
import { type RunFiles, runFilesOf } from "../layout.ts";
import type { DaemonSettings } from "../protocol.ts";
import { EXIT, FUSE_FD, startSupervisor } from "../supervisor.ts";
import { FuseFiles } from "./fuse/files.ts";
import { RequestJournal } from "./fuse/journal.ts";
import { mountFuse, unmountFuse } from "./fuse/mount.ts";
import { FuseServer } from "./fuse/server.ts";
import { Images } from "./images.ts";
import { serveRequests } from "./io/request-loop.ts";
import { LayerFiles } from "./layer-files.ts";
import { LayerHealth } from "./layer-health.ts";
import { Owners } from "./owners.ts";
import { Records } from "./records.ts";
import { callOn, RpcServer } from "./rpc-server.ts";
import { chooseTransport } from "./transport.ts";
import { WorkingSets } from "./working-sets.ts";

const SUPERVISOR_CHECK_MS = 2000;

async function runDaemon(runDir: string, build: string, number: number): Promise<void> {
  const supervisorPid = Deno.ppid;
  const files = runFilesOf(runDir, number);
  const settings: DaemonSettings = JSON.parse(Deno.readTextFileSync(files.settings));
  const isFirst = !exists(files.mountedMarker);
  if (isFirst) makeDirectories(files, settings);
  // A daemon that we take over from may not have had it.
  Deno.mkdirSync(files.spillsDir, { recursive: true, mode: 0o700 });
  setOomScore("protected");

  const control = new RpcServer();
  const warn = (message: string) => control.warn(message);
  globalThis.addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    warn(`Unexpected failure: ${messageOf(event.reason)}`);
  });

  const reserve = new SpaceReserve(settings.writableDir, settings.reserveBytes);
  const records = new Records(files.recordsDir);
  const recorded = records.loadAll();
  const hasUblkDisks = recorded.some(({ disk }) => disk?.ublkId !== undefined);
  const { ublk, ...transport } = await chooseTransport(settings, hasUblkDisks, reserve, warn);
  const sources = openLayerSources(settings.layersDir, settings.sources);
  const layerFiles = new LayerFiles({ ...settings, tablesDir: files.tablesDir, spillsDir: files.spillsDir }, reserve);
  const fuse = new FuseFiles(files.mountPoint);
  const health = new LayerHealth({ ...settings, sources, hasStore: Boolean(settings.sources.store), reserve, warn });
  const stacks = new SharedStacks((id) => health.open(id));
  const { diskTransport } = transport;
  const images = new Images(stacks, fuse, new WorkingSets(settings.layersDir));
  const owners = new Owners({ images, records, stacks, health, layerFiles, fuse, ublk, diskTransport });
  owners.recover(recorded);

  const disconnected = () => Deno.exit(EXIT.stop);
  const server = new FuseServer(FUSE_FD, fuse, new RequestJournal(files.requestsDir), { warn, disconnected });
  if (isFirst) {
    mountFuse(FUSE_FD, files.mountPoint);
    Deno.writeTextFileSync(files.mountedMarker, "");
  }
  server.replayUnanswered();

  const restart = () => {
    if (Deno.ppid !== supervisorPid) startSupervisor(files, "successor");
    Deno.exit(EXIT.restart);
  };
  const stop = async () => {
    for (const { owner } of await owners.holdings()) await owners.release(owner);
    await ublk?.close();
    layerFiles.sweep(new Set());
    remove(files.mountedMarker);
    unmountFuse(files.mountPoint);
    Deno.exit(EXIT.stop);
  };
  setInterval(() => Deno.ppid !== supervisorPid && restart(), SUPERVISOR_CHECK_MS);

  await Promise.all([
    serveRequests(ublk ? [server, ublk.requests] : [server]),
    Promise.resolve(ublk?.recover()).then(() =>
      control.listen(files.socket, { build, pid: Deno.pid, ...transport }, (request) => {
        if (request.method === "restart") return restart();
        return request.method === "stop" ? stop() : callOn(owners, request);
      })
    ),
  ]);
}

/** With a new FUSE connection no earlier guest can be alive, so whatever state is left is of no use. */
function makeDirectories(files: RunFiles, { layersDir, writableDir }: DaemonSettings): void {
  unmountFuse(files.mountPoint);
  remove(files.stateDir);
  for (const dir of [files.mountPoint, files.recordsDir, files.tablesDir, files.requestsDir, layersDir, writableDir]) {
    Deno.mkdirSync(dir, { recursive: true, mode: 0o700 });
  }
  if (Deno.statSync(layersDir).dev !== Deno.statSync(writableDir).dev) {
    throw new Error(`${writableDir} and ${layersDir} must be on one filesystem`);
  }
}

if (import.meta.main) {
  await runDaemon(Deno.args[0], Deno.args[1], Number(Deno.args[2] ?? 0)).catch((error) => {
    console.error(messageOf(error));
    Deno.exit(1);
  });
}
