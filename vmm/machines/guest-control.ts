import { randomBytes } from "node:crypto";
import { request } from "node:http";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Handshake } from "../../envd/wire.ts";
import { type ClockSetting, CONTROL_PATHS, CONTROL_PORT, ENVD_PORT, type GuestIdentity } from "../../envd/wire.ts";
import { messageOf, VmmError } from "../sys/errors.ts";

const MAX_ANSWER_BYTES = 16 * 1024;
const CLOCK_TOLERANCE_MS = 500;
/** For what the host can do without. */
const BRIEF_TIMEOUT_MS = 5000;
const PROBE_MS = 100;

interface Call {
  port: number;
  path: string;
  body?: unknown;
  headers?: Record<string, string>;
  timeoutMs?: number;
}

/** The host's requests to envd. The guest may have replaced it, so each is bounded in time and size. */
export class GuestControl {
  constructor(
    private readonly address: string,
    private readonly exited: AbortSignal,
    private readonly timeoutMs: number,
  ) {}

  /** A booting guest drops what it is sent, so ask afresh instead of waiting for TCP to repeat itself. */
  async answersInTime(): Promise<boolean> {
    const deadlineMs = Date.now() + 3 * this.timeoutMs;
    while (!await this.#acceptsConnections()) {
      if (this.exited.aborted || Date.now() > deadlineMs) return false;
      await sleep(PROBE_MS / 5);
    }
    return true;
  }

  async handshake(identity: GuestIdentity): Promise<void> {
    const body: Handshake = { ...identity, unixTimeMs: Date.now(), entropy: randomBytes(32).toString("base64") };
    await this.#call({ port: CONTROL_PORT, path: CONTROL_PATHS.handshake, body });
    // On a busy host the time was stale before the guest got to read it.
    if (Date.now() - body.unixTimeMs > CLOCK_TOLERANCE_MS) await this.setClock(this.timeoutMs);
  }

  async setClock(timeoutMs = BRIEF_TIMEOUT_MS): Promise<void> {
    const body: ClockSetting = { unixTimeMs: Date.now() };
    await this.#call({ port: CONTROL_PORT, path: CONTROL_PATHS.clock, body, timeoutMs });
  }

  async ask(action: "freezeDisk" | "thawDisk"): Promise<void> {
    await this.#call({ port: CONTROL_PORT, path: CONTROL_PATHS[action], body: {} });
  }

  /** Has envd rehearse what a sandbox will ask of it, before the guest becomes a template. */
  async warmUp(): Promise<void> {
    // A resumed or forked guest has an idle connection to drop. The first drop makes envd compile the code for it.
    const idle = connect({ host: this.address, port: ENVD_PORT }).on("error", () => {});
    try {
      await this.#call({ port: CONTROL_PORT, path: CONTROL_PATHS.warmUp, body: {} });
    } finally {
      idle.destroy();
    }
  }

  /** envd's `/metrics`, unchecked. */
  async metrics(accessToken: string | undefined): Promise<unknown> {
    const headers = accessToken ? { "x-access-token": accessToken } : undefined;
    return JSON.parse(await this.#call({ port: ENVD_PORT, path: "/metrics", headers, timeoutMs: BRIEF_TIMEOUT_MS }));
  }

  #acceptsConnections(): Promise<boolean> {
    const socket = connect({ host: this.address, port: CONTROL_PORT, timeout: PROBE_MS });
    return new Promise<boolean>((resolve) => {
      socket.on("connect", () => resolve(true)).on("error", () => resolve(false)).on("timeout", () => resolve(false));
    }).finally(() => socket.destroy());
  }

  /** On a connection of its own, since a pooled one may date from the guest's former life. */
  async #call({ port, path, body, headers, timeoutMs = this.timeoutMs }: Call): Promise<string> {
    this.exited.throwIfAborted();
    const { promise, resolve, reject } = Promise.withResolvers<string>();
    const method = body === undefined ? "GET" : "POST";
    const call = request({ host: this.address, port, path, method, headers, agent: false }, (response) => {
      let text = "";
      response.setEncoding("utf8").on("error", reject).on("data", (chunk) => {
        if ((text += chunk).length > MAX_ANSWER_BYTES) reject(new Error("its answer is too long"));
      }).on("end", () => {
        if (response.statusCode! < 300) resolve(text);
        else reject(new Error(`it answered ${response.statusCode} ${JSON.stringify(text.slice(0, 300))}`));
      });
    });
    const timer = setTimeout(() => reject(new Error(`no answer in ${timeoutMs / 1000} s`)), timeoutMs);
    const onExit = (): void => reject(this.exited.reason);
    this.exited.addEventListener("abort", onExit);
    call.on("error", reject).end(body === undefined ? undefined : JSON.stringify(body));
    try {
      return await promise;
    } catch (cause) {
      throw new VmmError("unavailable", `The guest's envd failed at ${path}: ${messageOf(cause)}`, { cause });
    } finally {
      clearTimeout(timer);
      this.exited.removeEventListener("abort", onExit);
      call.destroy();
    }
  }
}
