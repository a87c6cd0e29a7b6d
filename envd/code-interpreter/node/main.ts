/** Runs JavaScript cells. This folder is for the image's Node, not for Deno. */
import { writeFileSync, writeSync } from "node:fs";
import process from "node:process";
import { setImmediate as nextTurn } from "node:timers/promises";
import { inspect } from "node:util";
import { parentPort, Worker } from "node:worker_threads";
import type { Output } from "../protocol.ts";
import { type Cell, forwardCommands, type NodeCommand } from "./commands.ts";
import { evaluator } from "./evaluate.ts";
import { errorOf, resultOf } from "./outcome.ts";

function serveCells(): void {
  const filename = `${process.cwd()}/cell.js`;
  process.argv[1] = filename;
  const evaluate = evaluator(filename);
  let failCell: ((error: unknown) => void) | undefined;

  async function execute({ code, cellNumber, outcomePath }: Cell): Promise<void> {
    const outcome = await new Promise<Output | null>((resolve, reject) => {
      failCell = reject;
      // Node reports a rejection that nobody handles only at the end of its turn.
      evaluate(code, `cell-${cellNumber}`).then((value) => nextTurn(resultOf(value))).then(resolve, reject);
    }).catch(errorOf);
    failCell = undefined;
    writeFileSync(outcomePath, JSON.stringify(outcome));
    for (const fd of [1, 2]) writeSync(fd, `\0brood-cell ${String(cellNumber).padStart(9, "0")} 000`);
  }

  // Otherwise output that does not fit in its pipe would come after the cell's end.
  for (const stream of [process.stdout, process.stderr]) {
    (stream as unknown as { _handle: { setBlocking(isOn: boolean): void } })._handle.setBlocking(true);
  }
  const onUncaught = (error: unknown) => failCell ? failCell(error) : writeSync(2, `Uncaught ${inspect(error)}\n`);
  process.on("uncaughtException", onUncaught).on("unhandledRejection", onUncaught);

  new Worker(new URL(import.meta.url)).on("message", (command: NodeCommand) => {
    if (command.type === "execute") return execute(command);
    if (command.type === "interrupt") return failCell?.(new Error("The cell was interrupted"));
    for (const [name, value] of Object.entries(command.changes)) {
      if (value === null) delete process.env[name];
      else process.env[name] = value;
    }
  });
}

if (parentPort) forwardCommands(parentPort);
else serveCells();
