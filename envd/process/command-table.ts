import type { ProcessSelector } from "../../openapi/generated/process_pb.ts";
import { Refusal } from "../errors.ts";
import { Command, type CommandOptions } from "./command.ts";
import type { CommandLimits } from "./limits.ts";
import { OutputHold } from "./output-hold.ts";
import { Output } from "./output.ts";
import type { ProgramRequest } from "./program.ts";
import type { Program } from "./spawn.ts";

const MIB = 1024 * 1024;
/** Output that nobody has received: the most for one command, and for all together. */
const BACKLOG_BYTES = { each: MIB, all: 16 * MIB };
/** Ended commands stay, for a later `Connect`. They leave by number and not by age, so that envd needs no timer. */
const MAX_ENDED = 64;

export interface TableEntry {
  command: Command;
  config: ProgramRequest;
  tag?: string;
}

/** The commands that clients have started. */
export class CommandTable {
  readonly running: Set<TableEntry> = new Set();
  /** Oldest first. */
  readonly #ended: TableEntry[] = [];
  readonly hold: OutputHold = new OutputHold(() =>
    [...this.running, ...this.#ended].map(({ command }) => command.output)
  );

  constructor(private readonly limits: CommandLimits) {}

  start(program: Program, options: CommandOptions, label: Omit<TableEntry, "command">): Command {
    const output = new Output(() => Math.min(BACKLOG_BYTES.each, Math.floor(BACKLOG_BYTES.all / this.running.size)));
    const entry = { ...label, command: new Command(program, options, output, this.limits) };
    this.running.add(entry);
    entry.command.ended.then(() => this.#retire(entry));
    return entry.command;
  }

  #retire(entry: TableEntry): void {
    this.running.delete(entry);
    this.#ended.push(entry);
    const backlogs = this.#ended.map(({ command }) => command.output.trim());
    let total = backlogs.reduce((sum, bytes) => sum + bytes);
    while (this.#ended.length > MAX_ENDED || total > BACKLOG_BYTES.all) {
      // Those with nothing left to deliver go first, unless bytes are what is over.
      const index = total > BACKLOG_BYTES.all ? 0 : Math.max(0, backlogs.slice(0, MAX_ENDED / 2).indexOf(0));
      this.#ended.splice(index, 1);
      total -= backlogs.splice(index, 1)[0];
    }
  }

  findRunning(selector: ProcessSelector | undefined): Command {
    return find([...this.running], selector);
  }

  findRunningOrEnded(selector: ProcessSelector | undefined): Command {
    return find([...this.#ended, ...this.running], selector);
  }
}

/** The latest match wins, since tags and pids can both recur. */
function find(entries: TableEntry[], process: ProcessSelector | undefined): Command {
  const selector = process?.selector;
  if (!selector?.case) throw new Refusal("invalid_argument", "name a process by pid or by tag");
  const entry = entries.findLast(({ command, tag }) =>
    (selector.case === "pid" ? command.pid : tag) === selector.value
  );
  if (!entry) throw new Refusal("not_found", `process with ${selector.case} ${selector.value} not found`);
  return entry.command;
}
