/** How every template gets its memory, built in or built by a team: start its program, wait for it, capture the VM. */
import { setTimeout as sleep } from "node:timers/promises";
import { type GuestCommand, type Machine, runInGuest, TOOLS_MOUNT } from "../../vmm/index.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import type { Startup } from "../db/schema/index.ts";
import { invalid } from "../errors.ts";
import { withStandIns } from "./ready-checks.ts";

const READY_TIMEOUT_MS = 600_000;
const READY_RETRY_MS = 500;
/** Since the boot. Units that take longer go on starting in each sandbox. */
const UNITS_TIMEOUT_S = 300;
/** What E2B gives a start command that has no ready command. */
const DEFAULT_READY_COMMAND = "sleep 20";

/** Where a guest's commands report to. */
export interface CommandLog {
  write(message: string): void;
  /** Takes what one command prints, in pieces of any size. Dispose it when the command ends. */
  output(): { write(text: string): void } & Disposable;
}

/** Logs the command's output, and throws unless it succeeds. */
export async function runToSuccess(machine: Machine, wanted: GuestCommand, log: CommandLog): Promise<void> {
  using output = log.output();
  const { command, signal } = wanted;
  const what = typeof command === "string" ? `failed to run command '${command.slice(0, 500)}': ` : "";
  const failure = await runInGuest(machine, { ...wanted, onOutput: output.write }).then(
    (exitCode) => exitCode !== 0 && (exitCode < 0 ? "killed, perhaps for lack of memory" : `exit status ${exitCode}`),
    (error) => machine.gone.aborted ? "the build's VM ended" : messageOf(error),
  );
  signal?.throwIfAborted();
  // The words are E2B's, which clients match.
  if (failure) throw invalid(`${what}command failed: ${failure}`);
}

/** Lets a guest that runs systemd finish its boot, so that enabled units run in the snapshot. */
export function awaitUnits(machine: Machine, log: CommandLog, signal?: AbortSignal): Promise<void> {
  const command = [`${TOOLS_MOUNT}/await-units`, `${UNITS_TIMEOUT_S}`];
  return runToSuccess(machine, { command, user: "root", workdir: "/", signal }, log);
}

export async function startUp(
  machine: Machine,
  { command, readyCommand = DEFAULT_READY_COMMAND, ...context }: Startup & Pick<GuestCommand, "env" | "signal">,
  log: CommandLog,
): Promise<void> {
  const waited = new AbortController();
  const signal = AbortSignal.any([waited.signal, context.signal ?? machine.gone]);
  const tooLong = `The ready command '${readyCommand.slice(0, 500)}' did not succeed in ${READY_TIMEOUT_MS / 1000} s`;
  const timer = setTimeout(() => waited.abort(invalid(tooLong)), READY_TIMEOUT_MS);
  if (command) log.write(`Starting: ${command}`);
  // The process outlives our interest in its output. If it fails before it is ready, so does the template.
  const watched = command
    && runToSuccess(machine, { ...context, command, signal }, log).catch((error) => waited.abort(error));
  try {
    log.write(`Waiting for: ${readyCommand}`);
    const check = { ...context, command: withStandIns(readyCommand), signal };
    for (let previous = "";;) {
      let printed = "";
      const onOutput = (text: string): void => void (printed = (printed + text).slice(-2000));
      if (await runInGuest(machine, { ...check, onOutput }) === 0) break;
      using output = log.output();
      if (printed !== previous) output.write(previous = printed);
      await sleep(READY_RETRY_MS, undefined, { signal });
    }
    signal.throwIfAborted();
  } catch (error) {
    throw signal.aborted ? signal.reason : error;
  } finally {
    clearTimeout(timer);
    waited.abort();
    await watched;
  }
}
