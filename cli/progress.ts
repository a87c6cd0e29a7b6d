/** Signs of life during long work. They appear only on a terminal, and leave nothing behind. */
import { SingleBar } from "cli-progress";
import { formatDuration, formatSize } from "./units.ts";

export interface Progress extends Disposable {
  update(value: number): void;
  /** Prints above the bar. */
  log(text: string): void;
}

const BAR_WIDTH = 24;
/** Work that ends sooner needs no bar, and one would only flicker. */
const QUIET_MS = 400;

/** Without a total, shows only the amount so far and the time taken. */
export function showProgress(label: string, amount?: { unit: "bytes"; total?: number }): Progress {
  const startedAt = Date.now();
  let done = 0;
  const line = () => {
    const total = amount?.total;
    const filled = total ? Math.round(BAR_WIDTH * Math.min(done / total, 1)) : 0;
    const gauge = total
      ? `[${"#".repeat(filled).padEnd(BAR_WIDTH, "-")}] ${formatSize(done)} of ${formatSize(total)}`
      : amount && formatSize(done);
    return [label, gauge, formatDuration(Date.now() - startedAt)].filter(Boolean).join("  ");
  };
  const bar = new SingleBar({ format: line, clearOnComplete: true, linewrap: true, forceRedraw: true, fps: 5 });
  const timer = setTimeout(() => bar.start(1, 0), QUIET_MS);
  return {
    update: (value) => done = value,
    log: (text) => console.error("%s", Deno.stderr.isTerminal() ? `\r\x1b[K${text}` : text),
    [Symbol.dispose]() {
      clearTimeout(timer);
      bar.stop();
    },
  };
}

export async function withProgress<Result>(label: string, work: Promise<Result>): Promise<Result> {
  using _progress = showProgress(label);
  return await work;
}
