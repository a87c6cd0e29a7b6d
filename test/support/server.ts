/** A real `brood serve`, with its own data directory, PostgreSQL and VMs. */
import { createHash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, afterEach, beforeAll } from "vitest";
import { createBroodClient } from "../../openapi/client.ts";
import { entryCommand } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { copySeed } from "./seed.ts";

/** How many times slower than usual this machine is: 15 in the lab. */
export const SLOWDOWN = Number(Deno.env.get("BROOD_TEST_SLOWDOWN") ?? 1);

let serversMade = 0;

export class TestServer {
  apiKey = `e2b_${crypto.randomUUID().replaceAll("-", "")}`;
  dataDir;
  url;
  /** All that it has printed, over all its lives. */
  output = "";
  /** What stands for `brood`. */
  command = entryCommand("main");
  #child;
  #port = 0;

  /** `settings` are environment variables, and may be changed between starts. */
  constructor(settings = {}) {
    if (!Deno.env.get("BROOD_TEST_ISOLATED")) throw new Error("Run this through test/isolate, as npm test does");
    // Test files run side by side in one network namespace.
    const block = (Number(Deno.env.get("VITEST_POOL_ID") ?? 0) * 16 + serversMade++ % 16) % 64;
    this.settings = {
      BROOD_SANDBOX_CIDR: `198.19.${4 * block}.0/22`,
      BROOD_SPARE_VMS: "0",
      BROOD_PREPARED_TEMPLATES: "base",
      BROOD_READY_POOL_MEMORY: "0",
      BROOD_GUEST_TIMEOUT: `${120 * SLOWDOWN}s`,
      ...settings,
    };
  }

  /** Makes the data directory on the first call, unless `dataDir` was set. `seeded: false` leaves it empty. */
  async start({ seeded = !this.settings.DATABASE_URL } = {}) {
    if (!this.dataDir) {
      this.dataDir = await Deno.makeTempDir({ prefix: "brood-" });
      if (seeded) await seedDataDir(this.dataDir, this.settings);
    }
    const [program, ...args] = [...this.command, "serve"];
    const own = { BROOD_LISTEN: `127.0.0.1:${this.#port}`, BROOD_DATA_DIR: this.dataDir, BROOD_API_KEY: this.apiKey };
    const env = { ...own, ...this.settings };
    const child = new Deno.Command(program, { args, env, stdin: "null", stdout: "piped", stderr: "piped" }).spawn();
    const printedBefore = this.output.length;
    const ready = Promise.withResolvers();
    const pumps = [child.stdout, child.stderr].map(async (stream) => {
      for await (const text of stream.pipeThrough(new TextDecoderStream())) {
        this.output += text;
        if (Deno.env.get("BROOD_TEST_VERBOSE")) console.error(text.trimEnd());
        const url = /Brood is ready at (\S+)\. /.exec(this.output.slice(printedBefore, printedBefore + 100_000))?.[1];
        if (url) ready.resolve(url);
      }
    });
    this.#child = child;
    child.status.then(async ({ code }) => {
      if (this.#child === child) this.#child = undefined;
      await Promise.race([Promise.all(pumps), sleep(1000)]);
      ready.reject(new Error(`The server exited with ${code}:\n${this.output.slice(printedBefore).slice(-4000)}`));
    });
    this.url = await ready.promise;
    this.#port = Number(new URL(this.url).port);
    return this;
  }

  get pid() {
    return this.#child?.pid;
  }

  get instanceId() {
    return createHash("sha256").update(this.dataDir).digest("hex").slice(0, 8);
  }

  get runDir() {
    return `/run/brood/${this.instanceId}`;
  }

  /** The environment of a client. */
  get env() {
    return {
      E2B_API_URL: this.url,
      E2B_SANDBOX_URL: this.url,
      E2B_VOLUME_API_URL: this.url,
      E2B_API_KEY: this.apiKey,
      E2B_DOMAIN: "brood.localhost",
    };
  }

  /** The same, as options of the JS SDK. */
  get sdkOptions() {
    return { apiUrl: this.url, sandboxUrl: this.url, apiKey: this.apiKey, domain: "brood.localhost" };
  }

  /** The generated client. */
  get api() {
    return createBroodClient({ url: this.url, apiKey: this.apiKey });
  }

  /** One raw request. `body` goes as JSON unless it is a string. */
  async request(method, path, body?, headers = {}) {
    const response = await fetch(this.url + path, {
      method,
      headers: { "X-API-Key": this.apiKey, "Content-Type": "application/json", ...headers },
      body: typeof body === "object" ? JSON.stringify(body) : body,
    });
    const text = await response.text();
    const isJson = response.headers.get("Content-Type")?.includes("json");
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  }

  /** The body of an answer that must have this status. */
  async expect(status, method, path, body?, headers?) {
    const answer = await this.request(method, path, body, headers);
    if (answer.status === status) return answer.body;
    throw new Error(`${method} ${path} gave ${answer.status}: ${JSON.stringify(answer.body)}`);
  }

  /** Sends a signal and returns the exit code: SIGTERM stops, SIGUSR2 detaches, SIGKILL crashes. */
  async stop(signal = "SIGTERM") {
    const child = this.#child;
    child?.kill(signal);
    return (await child?.status)?.code;
  }

  async killSandboxes() {
    for (let page; (page = (await this.request("GET", "/v2/sandboxes")).body).length > 0;) {
      const answers = await Promise.all(page.map(({ sandboxID }) => this.request("DELETE", `/sandboxes/${sandboxID}`)));
      if (answers.every(({ status }) => status === 404)) return;
    }
  }

  async [Symbol.asyncDispose]() {
    if (this.#child) await this.killSandboxes().catch(() => {});
    await this.stop();
    if (this.dataDir) await run(["rm", "-rf", "--one-file-system", this.dataDir]).catch(() => {});
  }
}

/** Gives an empty directory the database and the `base` snapshot that a first start would. */
export function seedDataDir(dataDir, settings = {}) {
  const { BROOD_HYPERVISOR = Deno.env.get("BROOD_HYPERVISOR") ?? "auto" } = settings;
  return copySeed(dataDir, [BROOD_HYPERVISOR, SLOWDOWN], async (seedDir) => {
    const server = new TestServer({ BROOD_HYPERVISOR });
    server.dataDir = seedDir;
    await server.start();
    await server.stop();
  });
}

/**
 * A server for a whole test file, which the SDK finds through the environment. `settings` may be a function, to be
 * called just before the start. With `killAfterEach`, no sandbox outlives its test.
 */
export function useServer(settings = {}, { killAfterEach = false } = {}) {
  const server = new TestServer(typeof settings === "function" ? {} : settings);
  beforeAll(async () => {
    if (typeof settings === "function") Object.assign(server.settings, await settings());
    await server.start();
    for (const [name, value] of Object.entries(server.env)) Deno.env.set(name, value);
  }, 300_000 * SLOWDOWN);
  afterEach(async ({ task }) => {
    const complaints = server.output.split("\n").filter((line) => !/"level":"(info|debug)"/.test(line)).slice(-20);
    if (task.result?.state === "fail") console.error(`The server said:\n${complaints.join("\n")}`);
    if (killAfterEach && server.pid) await server.killSandboxes();
  });
  afterAll(() => server[Symbol.asyncDispose]());
  return server;
}

/** Repeats a check until it passes, and returns what it returned. */
export async function eventually(check, timeoutMs = 60_000) {
  for (const deadlineMs = Date.now() + timeoutMs * SLOWDOWN;; await sleep(100 * SLOWDOWN)) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadlineMs) throw error;
    }
  }
}
