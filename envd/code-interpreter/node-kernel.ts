import { stripTypeScriptTypes } from "node:module";
import { CellPipes } from "./cell-pipes.ts";
import { type EnvironmentChanges, type Kernel, KernelProcess } from "./kernel.ts";
import type { NodeCommand } from "./node/commands.ts";
import type { Emit } from "./protocol.ts";

/** Timers and servers print between cells too. */
const KEPT_CHARACTERS = 2 ** 20;

/** The image's own Node, running node/main.ts. */
export class NodeKernel implements Kernel {
  readonly process: KernelProcess;
  /** Commands wait in the pipe. */
  readonly ready: Promise<void> = Promise.resolve();
  readonly #pipes: CellPipes;

  constructor(script: string, cwd: string, private readonly hasTypes: boolean) {
    // Commands go to descriptor 3, where a cell that reads stdin cannot take them. An interrupt may cut a callback
    // short, which Node's checks would take for corruption.
    const command = ["sh", "-c", "exec node --no-force-async-hooks-checks \"$0\" 3<&0 </dev/null", script];
    const options = { cwd, stdin: "piped", stdout: "piped", stderr: "piped" } as const;
    this.process = new KernelProcess(command, Deno.makeTempDirSync({ dir: "/dev/shm" }), options);
    this.#pipes = new CellPipes(this.process.child, KEPT_CHARACTERS);
  }

  async execute(source: string, emit: Emit): Promise<void> {
    const code = this.hasTypes ? withoutTypes(source) : source;
    const outcomePath = `${this.process.dir}/outcome`;
    const ended = this.#pipes.nextCell(emit);
    this.#send({ type: "execute", code, cellNumber: this.#pipes.cellNumber, outcomePath });
    await ended;
    const outcome = JSON.parse(Deno.readTextFileSync(outcomePath));
    if (outcome) emit(outcome);
  }

  changeEnvironment(changes: EnvironmentChanges): Promise<void> {
    return Promise.resolve(this.#send({ type: "environment", changes }));
  }

  /** Node is started by its first use, so it has nothing to catch up on. */
  async personalise(): Promise<void> {}

  interrupt(): void {
    this.#send({ type: "interrupt" });
    // A subprocess may be what the cell waits for.
    this.process.signalAll("SIGINT", { sparesKernel: true });
  }

  #send(command: NodeCommand): void {
    this.process.type(`${JSON.stringify(command)}\n`);
  }
}

/** Stripping keeps line numbers, and imports that only a later cell uses. Enums and namespaces need more than that. */
function withoutTypes(code: string): string {
  try {
    return stripTypeScriptTypes(code);
  } catch {
    // Node's types lack this mode.
    return stripTypeScriptTypes(code, { mode: "transform" as "strip" });
  }
}
