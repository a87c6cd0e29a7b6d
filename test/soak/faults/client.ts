/** One client with sandboxes and snapshots of its own. It makes a call at a time, and holds each answer to the model. */
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { SLOWDOWN } from "../../support/server.ts";
import { after, CALLS, distinct, perhaps } from "./model.ts";

export const SLOTS_PORT = 8000;
const SLOTS = ["memory-1", "memory-2", "memory-3", "disk-1", "disk-2", "disk-3"];
const [MAX_SANDBOXES, MAX_SNAPSHOTS] = [3, 2];
/** No sandbox is to reach its timeout. */
const timeout = 86_400;
/** A call that takes longer than this, or goes on failing for so long, is stuck. */
const PATIENCE_MS = 150_000 * SLOWDOWN;
const WEIGHTS = { create: 2, write: 8, read: 2, pause: 4, fork: 2, snapshot: 2, kill: 1 };

export class Client {
  /** By id: `{ id, possibilities, seenMs }`, where `seenMs` is when its VM was last known to be as the model has it. */
  #sandboxes = new Map();
  /** `{ id, candidates }`: the slots that it may hold. */
  #snapshots = [];

  /** `root` is the snapshot that has the guest's program, and empty slots. */
  constructor(private name, private rig, private root) {}

  async workUntil(isOver) {
    const { dice } = this.rig;
    const actions = Object.entries(WEIGHTS).flatMap(([action, weight]) => Array(weight).fill(action));
    while (!isOver()) {
      const sandbox = dice.pick([...this.#sandboxes.values()]);
      const crowded = this.#sandboxes.size > MAX_SANDBOXES;
      await this[!sandbox ? "create" : crowded ? "kill" : dice.pick(actions)](sandbox);
    }
  }

  /** Reads all that it still has. */
  async checkEverything() {
    for (const sandbox of this.#sandboxes.values()) await this.#settle(sandbox);
    for (const snapshot of this.#snapshots) await this.#checkSnapshot(snapshot);
  }

  async create() {
    const { dice } = this.rig;
    const { id: templateID, candidates } = dice.pick([{ id: this.root, candidates: [{}] }, ...this.#snapshots]);
    const autoPause = dice.below(2) === 0;
    const body = { templateID, timeout, autoPause, metadata: { client: this.name } };
    const answer = await this.#call("create", "POST", "/v2/sandboxes", body);
    if (!answer.ok) return await this.#killStrays();
    await this.#settle(this.#track(answer.body.sandboxID, candidates, autoPause, answer.startMs));
  }

  async write(sandbox) {
    if (!await this.#wake(sandbox)) return;
    const { dice } = this.rig;
    const [slot, length] = [dice.pick(SLOTS), 1 + dice.below(512 * 1024)];
    // Zeros too: they must mask what an older layer has.
    const content = dice.below(5) === 0 ? new Uint8Array(length) : dice.bytes(length);
    const answer = await this.#call("write", "PUT", `/${slot}`, content, sandbox.id);
    await this.#apply(sandbox, answer, CALLS.write(slot, createHash("md5").update(content).digest("hex")));
  }

  read(sandbox) {
    return this.#settle(sandbox);
  }

  async pause(sandbox) {
    if (!await this.#wake(sandbox)) return;
    const answer = await this.#call("pause", "POST", `/sandboxes/${sandbox.id}/pause`);
    await this.#apply(sandbox, answer, answer.ok ? CALLS.pause : CALLS.failedPause);
  }

  async fork(sandbox) {
    const count = 1 + this.rig.dice.below(2);
    const answer = await this.#call("fork", "POST", `/sandboxes/${sandbox.id}/fork`, { count, timeout });
    await this.#apply(sandbox, answer, CALLS.capture);
    const [candidates, { pausesOnTimeout }] = [slotsOf(sandbox), sandbox.possibilities[0]];
    const ids = answer.ok ? answer.body.flatMap((child) => child.sandbox?.sandboxID ?? []) : [];
    const children = ids.map((id) => this.#track(id, candidates, pausesOnTimeout, answer.startMs));
    if (ids.length < count) {
      expect(this.rig.faults.anySince(answer.startMs), `A child failed: ${JSON.stringify(answer.body)}`).toBe(true);
      await this.#killStrays();
    }
    for (const child of children) await this.#settle(child);
  }

  async snapshot(sandbox) {
    const answer = await this.#call("snapshot", "POST", `/sandboxes/${sandbox.id}/snapshots`);
    await this.#apply(sandbox, answer, CALLS.capture);
    if (answer.ok) this.#snapshots.push({ id: answer.body.snapshotID, candidates: slotsOf(sandbox) });
    if (this.#snapshots.length <= MAX_SNAPSHOTS) return;
    const oldest = this.#snapshots.shift();
    await this.#checkSnapshot(oldest);
    await this.#insist([404], "delete a snapshot", "DELETE", `/templates/${oldest.id}`);
  }

  async kill(sandbox) {
    const answer = await this.#call("kill", "DELETE", `/sandboxes/${sandbox.id}`);
    await this.#apply(sandbox, answer, CALLS.kill);
    if (answer.ok) await this.#checkEnd(sandbox);
  }

  #track(id, candidates, pausesOnTimeout, seenMs) {
    const possibilities = candidates.map((slots) => ({ state: "running", slots, pausesOnTimeout }));
    return this.#sandboxes.set(id, { id, possibilities, seenMs }).get(id);
  }

  /** False if it turns out to have ended. */
  async #wake(sandbox) {
    if (sandbox.possibilities.some(({ state }) => state !== "running")) await this.#settle(sandbox);
    return this.#sandboxes.has(sandbox.id);
  }

  async #apply(sandbox, answer, call) {
    this.#narrow(sandbox, answer, answer.ok ? call : perhaps(call));
    if (!answer.ok) await this.#settle(sandbox);
  }

  #narrow(sandbox, { what, status, body }, call) {
    const before = sandbox.possibilities;
    sandbox.possibilities = after(before, call, this.rig.faults.effectsOn(sandbox.id, sandbox.seenMs));
    if (sandbox.possibilities.length > 0) return;
    const [found, allowed] = [body, before].map((it) => JSON.stringify(it));
    throw new Error(`${what} of ${sandbox.id} gave ${status} ${found}, but the model allows only ${allowed}`);
  }

  /** Resumes the sandbox and reads its slots, for as long as it takes, or else finds that it has ended. */
  async #settle(sandbox) {
    const { id } = sandbox;
    for (const deadlineMs = Date.now() + PATIENCE_MS; Date.now() < deadlineMs; await sleep(500)) {
      const connected = await this.#call("connect", "POST", `/v2/sandboxes/${id}/connect`, { timeout });
      if (connected.status === 404) return await this.#checkEnd(sandbox);
      this.#narrow(sandbox, connected, connected.ok ? CALLS.connect : perhaps(CALLS.connect));
      const read = connected.ok && await this.#call("read", "GET", "/", undefined, id);
      if (!read?.ok) continue;
      this.#narrow(sandbox, read, CALLS.read(read.body));
      sandbox.seenMs = read.startMs;
      return;
    }
    throw new Error(`${id} neither runs nor has ended`);
  }

  async #checkEnd(sandbox) {
    const answer = await this.#insist([], "termination", "GET", `/sandboxes/${sandbox.id}/termination`);
    const { reason, snapshotID } = answer.body;
    this.#narrow(sandbox, answer, CALLS.ended(reason));
    this.#sandboxes.delete(sandbox.id);
    if (reason !== "host_fault") return;
    this.rig.count("ended with host_fault");
    const lastPauses = sandbox.possibilities.map(({ lastPause }) => lastPause);
    if (!snapshotID) return expect(lastPauses, `${sandbox.id} lost its last pause`).toContain(undefined);
    await this.#checkSnapshot({ id: snapshotID, candidates: lastPauses.filter(Boolean) });
    this.rig.count("last pause of an ended sandbox read");
  }

  async #checkSnapshot({ id: templateID, candidates }) {
    const { body, startMs } = await this.#insist([], "create", "POST", "/v2/sandboxes", {
      templateID,
      timeout,
      metadata: { client: this.name },
    });
    const copy = this.#track(body.sandboxID, candidates, false, startMs);
    await this.#settle(copy);
    if (this.#sandboxes.has(copy.id)) await this.kill(copy);
    await this.#killStrays();
  }

  /** A create or a fork whose answer was lost may have made sandboxes. */
  async #killStrays() {
    const { body } = await this.#insist([], "list", "GET", `/v2/sandboxes?metadata=client%3D${this.name}`);
    for (const { sandboxID } of body.filter(({ sandboxID }) => !this.#sandboxes.has(sandboxID))) {
      await this.#insist([404], "kill a stray", "DELETE", `/sandboxes/${sandboxID}`);
    }
  }

  async #insist(alsoFine, ...request) {
    for (const deadlineMs = Date.now() + PATIENCE_MS;; await sleep(500)) {
      const answer = await this.#call(...request);
      if (answer.ok || alsoFine.includes(answer.status)) return answer;
      if (Date.now() > deadlineMs) throw new Error(`${answer.what} keeps giving ${JSON.stringify(answer.body)}`);
    }
  }

  /** To the API, or to the program in the sandbox `guestId`. A call that gets no answer has the status 0. */
  async #call(what, method, path, body?, guestId?) {
    const { server, faults, note, count, complain } = this.rig;
    const startMs = Date.now();
    const headers = guestId
      ? { "E2b-Sandbox-Id": guestId, "E2b-Sandbox-Port": String(SLOTS_PORT) }
      : { "X-API-Key": server.apiKey };
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const [status, text] = await fetch(server.url + path, {
      method,
      headers,
      body: guestId ? body : JSON.stringify(body),
      signal,
    }).then(async (response) => [response.status, await response.text()]).catch((error) => [0, error.message]);

    const ok = status >= 200 && status < 300;
    const summary = `${what} ${guestId ?? ""}${path}: ${status} ${text.slice(0, 300).trim()}`;
    note(`${this.name} ${summary}`);
    count(ok ? what : "failed calls");
    if (signal.aborted) throw new Error(`No answer to ${summary}`);
    if (status === 500) complain(`An internal error: ${summary}`);
    // A sandbox that an earlier fault ended or paused refuses calls later too. The model judges that.
    const isAboutState = [404, 409].includes(status) || (status === 502 && text.includes("was not found"));
    if (!ok && !isAboutState && !faults.anySince(startMs)) complain(`A failure with no fault: ${summary}`);
    return { what, ok, status, startMs, body: ok && text ? JSON.parse(text) : text };
  }
}

/** What a capture that has just succeeded may hold. */
function slotsOf({ possibilities }) {
  return distinct(possibilities.map(({ slots }) => slots));
}
