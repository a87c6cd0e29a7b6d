/** `brood bench`: how fast a server is, as a client of E2B's SDK sees it. */
import { type Command, Option } from "commander";
import { positiveCount, seconds } from "../arguments.ts";
import type { BenchOptions } from "../bench/measure.ts";
import { formatReport } from "../bench/report.ts";
import { CliError } from "../errors.ts";
import { examples, jsonOption, note, printResult } from "../output.ts";
import { openSession } from "../session.ts";

const MAX_CONCURRENCY = 1000;

export function addBenchCommand(program: Command): void {
  program.command("bench")
    .summary("measure a server's speed")
    .description("Measure a server's speed with sandboxes of its own, which it removes. Use an idle server.")
    .option("--template <name>", "what to create", "base")
    .addOption(new Option("--duration <duration>", "about how long to measure").argParser(seconds).default(60, "1m"))
    .addOption(
      new Option("--concurrency <numbers>", "how many creates to run at once")
        .argParser(concurrencies).default([1, 10, 50], "1,10,50"),
    )
    .addOption(jsonOption())
    .addHelpText("after", examples("sudo brood bench", "brood bench --concurrency 100,500 --json > figures.json"))
    .action(bench);
}

async function bench(options: BenchOptions, command: Command): Promise<void> {
  const session = await openSession(command);
  const interruption = new AbortController();
  for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"] as const) {
    Deno.addSignalListener(signal, () => {
      if (interruption.signal.aborted) Deno.exit(1);
      note("Removing the benchmark's sandboxes. Interrupt again to leave them.");
      interruption.abort(new CliError("Interrupted"));
    });
  }
  // The SDK is slow to load, and most commands do without it.
  const { measure } = await import("../bench/measure.ts");
  const report = await measure(session, options, interruption.signal);
  printResult(command, report, formatReport(report));
}

function concurrencies(text: string): number[] {
  const counts = text.split(",").map(positiveCount);
  if (Math.max(...counts) > MAX_CONCURRENCY) throw new CliError(`At most ${MAX_CONCURRENCY} creates can run at once`);
  return counts;
}
