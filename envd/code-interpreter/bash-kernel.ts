import { CellPipes } from "./cell-pipes.ts";
import { type EnvironmentChanges, type Kernel, KernelProcess } from "./kernel.ts";
import { type Emit, failure } from "./protocol.ts";

/** Only an interactive shell answers an interrupt by dropping the command and living on. */
const BASH = ["bash", "--norc", "--noediting", "-i", "+m", "+H", "+o", "history"];

/** One long-lived shell, which sources each cell. */
export class BashKernel implements Kernel {
  readonly process: KernelProcess;
  readonly ready: Promise<void>;
  readonly #pipes: CellPipes;

  constructor(script: string, cwd: string) {
    const options = { cwd, stdin: "piped", stdout: "piped", stderr: "piped" } as const;
    this.process = new KernelProcess(BASH, Deno.makeTempDirSync({ dir: "/dev/shm" }), options);
    this.#pipes = new CellPipes(this.process.child, 0);
    this.ready = this.#runLine(`source ${script}`, () => {});
  }

  async execute(code: string, emit: Emit): Promise<void> {
    const path = `${this.process.dir}/cell`;
    Deno.writeTextFileSync(path, code);
    const cell = `{ __begin_cell; } 2>/dev/null; source ${path} </dev/null >&8 2>&9`;
    // kernel.sh says why its status is tested.
    await this.#runLine(`{ eval '${cell}' && :; } 2>/dev/null`, emit);
  }

  changeEnvironment(changes: EnvironmentChanges): Promise<void> {
    const commands = Object.entries(changes).map(([name, value]) =>
      `${value === null ? `unset -v -- ${quote(name)}` : `export -- ${quote(`${name}=${value}`)}`} || :`
    );
    return this.execute(commands.join("\n"), () => {});
  }

  /** A shell is started by its first use, so it has nothing to catch up on. */
  async personalise(): Promise<void> {}

  interrupt(): void {
    this.process.signalAll("SIGINT");
    // The signal also discards a line that is still being read, and its number with it.
    this.process.type(`\n__cell=${this.#pipes.cellNumber}\n`);
  }

  async #runLine(line: string, emit: Emit): Promise<void> {
    const ended = this.#pipes.nextCell(emit);
    this.process.type(`{ __cell=${this.#pipes.cellNumber}; } 2>/dev/null; ${line}\n`);
    const status = await ended;
    if (status !== 0) emit(failure("ExitStatus", String(status)));
  }
}

function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
