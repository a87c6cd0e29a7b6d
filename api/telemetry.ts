import { Counter, exponentialBuckets, Gauge, Histogram, Registry } from "prom-client";

/** One figure that is read when Prometheus asks. */
export interface Reading {
  name: string;
  help: string;
  kind?: "counter";
  /** A value, or values by the label `by`. */
  values: number | Record<string, number>;
  by?: string;
}

/** What Prometheus scrapes. */
export class Telemetry {
  readonly #registry = new Registry();
  readonly #requests = this.#histogram("request", "Time to answer an API request", "status");
  readonly #phases = this.#histogram("phase", "Time that API requests spent in each phase", "phase");

  observe(operation: string, status: number, durationMs: number, phasesMs: ReadonlyMap<string, number>): void {
    this.#requests.observe({ operation, status }, durationMs / 1000);
    for (const [phase, ms] of phasesMs) this.#phases.observe({ operation, phase }, ms / 1000);
  }

  /** The text format, with the latencies so far and the given readings. */
  render(readings: readonly Reading[]): Promise<string> {
    const current = new Registry();
    for (const { name, help, kind, values, by } of readings) {
      const config = { name: `brood_${name}`, help, labelNames: by ? [by] : [], registers: [current] };
      const metric = kind === "counter" ? new Counter(config) : new Gauge(config);
      if (typeof values === "number") metric.inc(values);
      else for (const [label, value] of Object.entries(values)) metric.inc({ [by!]: label }, value);
    }
    return Registry.merge([this.#registry, current]).metrics();
  }

  #histogram(name: string, help: string, label: string): Histogram {
    return new Histogram({
      name: `brood_${name}_duration_seconds`,
      help,
      labelNames: ["operation", label],
      buckets: exponentialBuckets(0.0015625, 2, 15),
      registers: [this.#registry],
    });
  }
}
