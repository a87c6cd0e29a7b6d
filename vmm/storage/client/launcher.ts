import { createHash } from "node:crypto";
import { globSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Logger } from "pino";
import { VmmError } from "../../sys/errors.ts";
import { exists, remove, replaceFile } from "../../sys/files-sync.ts";
import { entryCommand, packageFile } from "../../sys/package-files.ts";
import { type RunFiles, runFilesOf } from "../layout.ts";
import { Channel, type DaemonSettings, type Hello, type Message, type Request } from "../protocol.ts";
import { launchScriptOf, startSupervisor } from "../supervisor.ts";

const START_TIMEOUT_MS = 120_000;
const RETRY_MS = 10;
const SUPERVISOR_RETRY_MS = 1000;
/** A daemon that crashed once has most likely recovered. */
const MAX_FAILURES = 3;
/** All that the daemon loads, and what pins its libraries. A change to any of it restarts the daemon. */
const DAEMON_SOURCES = [
  "vmm/{storage,layers,remote,sys}/**/*.ts",
  "vmm/network/{operator-policy,ipv4,proxies}.ts",
  "{package,package-lock,deno}.json",
];
/** Each request makes a little garbage, which would otherwise grow the young heap to tens of megabytes. */
const V8_FLAGS = "DENO_V8_FLAGS=--max-semi-space-size=1";

export interface Connection {
  channel: Channel<Message, Request>;
  /** What follows the hello. */
  messages: AsyncGenerator<Message, void>;
  hello: Hello;
}

/** Gets a connection to a daemon that runs our code with our settings: by adopting, upgrading or starting one. */
export class Launcher {
  readonly files: RunFiles;
  readonly #build: string;

  constructor(private readonly settings: DaemonSettings, private readonly log: Logger) {
    this.files = runFilesOf(settings.runDir, settings.number);
    const hash = createHash("sha256").update(
      JSON.stringify([entryCommand("storage-daemon"), Deno.version, V8_FLAGS, settings]),
    );
    for (const path of daemonSources()) hash.update(Deno.readFileSync(packageFile(path)));
    this.#build = hash.digest("hex");
  }

  async connect(signal?: AbortSignal): Promise<Connection> {
    this.#install();
    const deadline = performance.now() + START_TIMEOUT_MS;
    for (let failures = 0, supervisorDue = 0; performance.now() < deadline; await delay(RETRY_MS)) {
      signal?.throwIfAborted();
      const failure = this.#takeFailure();
      if (
        failure !== undefined && supervisorDue > 0 && (++failures === MAX_FAILURES || !exists(this.files.mountedMarker))
      ) {
        throw new VmmError("unavailable", `The storage daemon cannot start: ${failure}`);
      }
      if (failure !== undefined) this.log.error({ output: failure }, "The storage daemon failed");
      const connection = await this.#greet();
      if (connection?.hello.build === this.#build) return connection;
      if (connection) {
        await this.#upgrade(connection);
      } else if (performance.now() >= supervisorDue) {
        startSupervisor(this.files, "new");
        supervisorDue = performance.now() + SUPERVISOR_RETRY_MS;
      }
    }
    throw new VmmError("unavailable", `The storage daemon did not answer within ${START_TIMEOUT_MS / 1000} s`);
  }

  #install(): void {
    Deno.mkdirSync(this.files.dir, { recursive: true });
    Deno.chmodSync(this.files.dir, 0o711);
    Deno.mkdirSync(this.files.privateDir, { recursive: true, mode: 0o700 });
    // In this order, since a daemon that starts in between must not pass for ours.
    replaceFile(this.files.settings, JSON.stringify(this.settings));
    const { runDir, number } = this.settings;
    const command = ["env", V8_FLAGS, ...entryCommand("storage-daemon"), runDir, this.#build, String(number)];
    replaceFile(this.files.launchScript, launchScriptOf(command));
  }

  async #greet(): Promise<Connection | undefined> {
    const socket = await Deno.connect({ transport: "unix", path: this.files.socket }).catch((error) => {
      if (error instanceof TypeError) {
        throw new VmmError("invalid", `Cannot use ${this.files.socket}: ${error.message}`);
      }
    });
    if (!socket) return;
    const channel = new Channel<Message, Request>(socket);
    const messages = channel.receive();
    const { value: first } = await messages.next();
    if (first && "hello" in first) return { channel, messages, hello: first.hello };
    channel.close();
  }

  async #upgrade({ channel, messages, hello }: Connection): Promise<void> {
    this.log.info({ daemonPid: hello.pid }, "Restarting the storage daemon with new code or settings");
    channel.send({ id: 0, method: "restart", args: [] });
    await Array.fromAsync(messages);
    channel.close();
  }

  #takeFailure(): string | undefined {
    if (!exists(this.files.failure)) return;
    const output = Deno.readTextFileSync(this.files.failure);
    remove(this.files.failure);
    return output.trim().slice(-2000);
  }
}

/** Relative to the package. */
export function daemonSources(): string[] {
  return globSync(DAEMON_SOURCES, { cwd: packageFile("") }).sort();
}
