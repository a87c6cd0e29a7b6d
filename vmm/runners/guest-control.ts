import { randomBytes } from "node:crypto";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type FreeRanges, type Handshake, MAX_FREE_RANGES } from "../../envd/wire.ts";
import { type ClockSetting, CONTROL_PATHS, CONTROL_PORT, ENVD_PORT, type GuestIdentity } from "../../envd/wire.ts";
import { connectEagerly } from "../network/eager-connect.ts";
import { messageOf, VmmError } from "../sys/errors.ts";
import { sendHttp } from "../sys/http.ts";

const MAX_ANSWER_BYTES = 16 * 1024;
/** Two numbers of 13 digits, with their brackets and commas. */
const RANGE_BYTES = 32;
const CLOCK_TOLERANCE_MS = 500;
/** For what the host can do without. */
const BRIEF_TIMEOUT_MS = 5000;
const HOLD_TIMEOUT_MS = 2000;
const PROBE_MS = 100;
/** Longer than a guest that has just been restored takes to answer a SYN. */
const SYN_RETRY_MS = { hardware: 10, emulated: 250 };

interface Call {
  port: number;
  path: string;
  body?: unknown;
  headers?: Record<string, string>;
  timeoutMs?: number;
  maxBytes?: number;
}

/** The host's requests to envd. The guest may have replaced it, so each is bounded in time and size. */
export class GuestControl {
  constructor(
    private readonly address: string,
    private readonly exited: AbortSignal,
    private readonly timeoutMs: number,
    private readonly isEmulated = false,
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

  /** Best effort: a pause needs nothing from the guest, and an old envd lacks this. */
  async holdOutput(): Promise<void> {
    const call = { port: CONTROL_PORT, path: CONTROL_PATHS.holdOutput, body: {}, timeoutMs: HOLD_TIMEOUT_MS };
    await this.#call(call).catch(() => {});
  }

  /** Best effort: an old envd lacks this, and gets them at its next handshake. */
  async setVariables(env: Record<string, string>): Promise<void> {
    await this.#call({ port: CONTROL_PORT, path: CONTROL_PATHS.variables, body: { env } }).catch(() => {});
  }

  async ask(action: "freezeDisk" | "thawDisk" | "growDisk"): Promise<void> {
    await this.#call({ port: CONTROL_PORT, path: CONTROL_PATHS[action], body: {} });
  }

  /** A capture waits for this, and can do without, so a silent guest is given little time. */
  async usedBytesOf(device: string): Promise<number> {
    const call = { port: CONTROL_PORT, path: CONTROL_PATHS.diskUse, body: { device }, timeoutMs: this.timeoutMs / 30 };
    return Number(JSON.parse(await this.#call(call)).usedBytes);
  }

  /** Unchecked, but for its size. */
  async freeRangesOf(device: string, fromBytes: number): Promise<FreeRanges> {
    const limits = { timeoutMs: this.timeoutMs / 4, maxBytes: MAX_ANSWER_BYTES + MAX_FREE_RANGES * RANGE_BYTES };
    const call = { port: CONTROL_PORT, path: CONTROL_PATHS.freeRanges, body: { device, fromBytes }, ...limits };
    return JSON.parse(await this.#call(call));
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

  /** Has a restored guest fault in what its first command will need. It runs no hook, and changes no identity. */
  async rehearseCommand(): Promise<void> {
    // Nobody has asked for this guest, so a slow one must not hold up the pools, or a stop, for long.
    const timeoutMs = this.timeoutMs / 4;
    await this.#call({ port: CONTROL_PORT, path: CONTROL_PATHS.warmUp, body: { brief: true }, timeoutMs });
  }

  isHealthy(): Promise<boolean> {
    return this.#call({ port: ENVD_PORT, path: "/health", timeoutMs: BRIEF_TIMEOUT_MS }).then(() => true, () => false);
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
  async #call(
    { port, path, body, headers, timeoutMs = this.timeoutMs, maxBytes = MAX_ANSWER_BYTES }: Call,
  ): Promise<string> {
    this.exited.throwIfAborted();
    const request = { method: body === undefined ? "GET" : "POST", headers, body: JSON.stringify(body), timeoutMs };
    try {
      const url = new URL(`http://${this.address}:${port}${path}`);
      const retryMs = SYN_RETRY_MS[this.isEmulated ? "emulated" : "hardware"];
      const socket = await connectEagerly(this.address, port, retryMs, timeoutMs, this.exited);
      using _closing = { [Symbol.dispose]: () => socket.destroy() };
      const response = await sendHttp(url, { ...request, createConnection: () => socket, signal: this.exited });
      const text = await response.text(maxBytes);
      if (response.status < 300) return text;
      throw new Error(`it answered ${response.status} ${JSON.stringify(text.slice(0, 300))}`);
    } catch (cause) {
      throw new VmmError("unavailable", `The guest's envd failed at ${path}: ${messageOf(cause)}`, { cause });
    }
  }
}
