import { sql } from "drizzle-orm";
import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";
import type { Host } from "../../vmm/index.ts";
import type { Database } from "../db/database.ts";
import { prepared } from "../db/prepared.ts";
import { ApiError } from "../errors.ts";
import type { Sandboxes } from "../sandboxes/sandboxes.ts";
import type { Templates } from "../templates/templates.ts";
import { currentMetrics } from "./metrics.ts";
import type { AnsweredRequest, SpanExporter } from "./spans.ts";

/** Anyone may ask for the health, so a flood of that must not reach the database. */
const PING_FRESH_MS = 100;

const ping = prepared((db) => db.select({ one: sql`1` }).from(sql`(select) nothing`).prepare("ping"));

/** What an operator's tools ask of a node: its health, and its metrics for Prometheus. */
export class Monitor {
  readonly #registry = new Registry();
  readonly #requests = this.#histogram("request", "Time to answer an API request", "status");
  readonly #phases = this.#histogram("phase", "Time that API requests spent in each phase", "phase");
  #pingedAtMs = -Infinity;

  constructor(
    private readonly db: Database,
    private readonly host: Host,
    private readonly sandboxes: Sandboxes,
    private readonly templates: Templates,
    private readonly spans?: SpanExporter,
  ) {
    const counter = (name: string, help: string, labelNames: string[]): Counter =>
      new Counter({ name: `brood_sandbox_${name}_total`, help, labelNames, registers: [this.#registry] });
    const changes = counter("events", "Changes in the lives of sandboxes", ["type"]);
    const endings = counter("endings", "Sandboxes that ended", ["reason", "team"]);
    sandboxes.events.on("change", ({ type }, { endReason, teamId }) => {
      changes.inc({ type });
      if (endReason) endings.inc({ reason: endReason, team: teamId });
    });
  }

  /** The server answers nothing until `base` is built, so these are what can still stand in a create's way. */
  async checkHealth(): Promise<void> {
    if (performance.now() - this.#pingedAtMs > PING_FRESH_MS) {
      await ping(this.db).execute();
      this.#pingedAtMs = performance.now();
    }
    if (this.host.layers.freeBytes() <= 0) throw new ApiError("unavailable", "The host's disk is full");
    if (this.templates.builtIns.isBaseDamaged) throw new ApiError("unavailable", "The template base is being rebuilt");
  }

  observe(request: AnsweredRequest): void {
    const { operation, status, durationMs, trace } = request;
    this.#requests.observe({ operation, status }, durationMs / 1000);
    for (const [phase, ms] of trace.phasesMs) this.#phases.observe({ operation, phase }, ms / 1000);
    this.spans?.add(request);
  }

  /** In Prometheus's text format. */
  async render(): Promise<string> {
    const current = new Registry();
    for (const { name, help, kind, values, by } of await currentMetrics(this.host, this.sandboxes)) {
      const config = { name: `brood_${name}`, help, labelNames: by ? [by] : [], registers: [current] };
      const metric = kind === "counter" ? new Counter(config) : new Gauge(config);
      if (typeof values === "number") metric.inc(values);
      else for (const [label, value] of Object.entries(values)) metric.inc({ [by!]: label }, value);
    }
    return Registry.merge([this.#registry, current]).metrics();
  }

  #histogram(name: string, help: string, label: string): Histogram {
    const config = { name: `brood_${name}_duration_seconds`, help, labelNames: ["operation", label] };
    return new Histogram({ ...config, buckets: exponentialBuckets(0.0015625, 2, 15), registers: [this.#registry] });
  }
}
