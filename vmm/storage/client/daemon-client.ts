import type { Logger } from "pino";
import { VmmError } from "../../sys/errors.ts";
import { exists, remove } from "../../sys/files-sync.ts";
import type { DaemonSettings, DiskTransport } from "../protocol.ts";
import { Launcher } from "./launcher.ts";
import { RpcClient } from "./rpc-client.ts";

/** The server's side of one storage daemon. */
export class DaemonClient {
  private constructor(
    readonly rpc: RpcClient,
    readonly diskTransport: DiskTransport,
    private readonly launcher: Launcher,
  ) {}

  /** Starts the daemon, or adopts the one that is running. One with other code or settings is restarted. */
  static async open(settings: DaemonSettings, log: Logger): Promise<DaemonClient> {
    const launcher = new Launcher(settings, log);
    const connection = await launcher.connect();
    const { pid: daemonPid, diskTransport, whyNotUblk } = connection.hello;
    log.info({ daemon: settings.number, daemonPid, diskTransport, whyNotUblk }, "The storage daemon is ready");
    return new DaemonClient(new RpcClient(connection, launcher, log), diskTransport, launcher);
  }

  async stop(): Promise<void> {
    const { files } = this.launcher;
    this.rpc.close();
    // A daemon that is killed while it stops is followed by another.
    do {
      const { channel, messages } = await this.launcher.connect();
      channel.send({ id: 0, method: "stop", args: [] });
      for await (const message of messages) {
        if (!("failure" in message)) continue;
        channel.close();
        throw new VmmError("unavailable", `The storage daemon cannot stop: ${message.failure?.message}`);
      }
      channel.close();
    } while (exists(files.mountedMarker));
    using supervisorLock = await Deno.open(files.supervisorLock);
    await supervisorLock.lock(true);
    remove(files.dir);
  }
}
