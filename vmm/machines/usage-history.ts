import { z } from "zod";

export const SAMPLE_INTERVAL_MS = 5000;
export const MAX_SAMPLES = 720;
const FRESH_MS = 1000;
/** More than a sample itself costs, even under the emulator. */
export const BUSY_CPU_SHARE = 0.1;

const bytes = z.int().nonnegative();
const answer = z.object({
  cpu_count: z.int().min(0).max(1024),
  cpu_used_pct: z.number().min(0).max(100),
  mem_used: bytes,
  mem_total: bytes,
  mem_cache: bytes,
  disk_used: bytes,
  disk_total: bytes,
});

export type UsageSample = z.infer<typeof answer> & { unixTimeMs: number };

/** What a guest says that it uses. An idle guest is only asked on request, since asking would dirty its pages. */
export class UsageHistory {
  readonly samples: UsageSample[] = [];
  #sampling?: Promise<void>;

  constructor(private readonly ask: () => Promise<unknown>) {}

  /** A guest that will not answer, or answers nonsense, just has no sample. */
  refresh(): Promise<void> {
    if (Date.now() - (this.samples.at(-1)?.unixTimeMs ?? 0) < FRESH_MS) return Promise.resolve();
    const unixTimeMs = Date.now();
    return this.#sampling ??= this.ask()
      .then((reply) => {
        if (this.samples.push({ ...answer.parse(reply), unixTimeMs }) > MAX_SAMPLES) this.samples.shift();
      })
      .catch(() => {})
      .finally(() => this.#sampling = undefined);
  }
}
