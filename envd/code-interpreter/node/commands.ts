/** What the server tells Node: a line of JSON each, on descriptor 3. */
import { Session } from "node:inspector/promises";
import { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { MessagePort } from "node:worker_threads";

export interface Cell {
  code: string;
  cellNumber: number;
  /** Where its result or its error goes, as an `Output` or null. */
  outcomePath: string;
}

export type NodeCommand =
  | { type: "execute" } & Cell
  | { type: "environment"; changes: Record<string, string | null> }
  | { type: "interrupt" };

/** Runs on a thread of its own, since only another thread can stop a cell that never yields. */
export async function forwardCommands(main: MessagePort): Promise<void> {
  for await (const line of createInterface({ input: new Socket({ fd: 3, writable: false }) })) {
    const command: NodeCommand = JSON.parse(line);
    if (command.type === "interrupt") await stopMainThread();
    main.postMessage(command);
  }
}

/** Connected only for this long, or `process.exit` would say that it waits for a debugger. */
async function stopMainThread(): Promise<void> {
  const inspector = new Session();
  inspector.connectToMainThread();
  await inspector.post("Runtime.terminateExecution").finally(() => inspector.disconnect());
}
