import { type EnvironmentChanges, type Kernel, KernelProcess } from "./kernel.ts";
import { type Emit, failure, printed } from "./protocol.ts";

/** Only an interactive shell answers an interrupt by dropping the command and living on. */
const BASH = ["bash", "--norc", "--noediting", "-i", "+m", "+H", "+o", "history"];

/** Each prompt prints this on both pipes: a NUL, a tag, the cell's number and its status. */
const MARKER = /\0brood-cell (\d{9}) (\d{3})/;
const MARKER_LENGTH = 25;

/** Descriptors 8 and 9 keep the pipes, whatever a cell redirects. The braces hide the markers from `set -x`. */
const PROLOGUE = `exec 8>&1 9>&2; PROMPT_COMMAND='{
  builtin printf -v __marker "brood-cell %09d %03d" $__cell $?; PS1=
  builtin printf "\\0%s" "$__marker" >&8; builtin printf "\\0%s" "$__marker" >&9
} 2>/dev/null'`;

type Pipe = "stdout" | "stderr";

/** One long-lived shell, which sources each cell. */
export class BashKernel implements Kernel {
  readonly process: KernelProcess;
  readonly ready: Promise<void>;
  readonly #input: WritableStreamDefaultWriter<Uint8Array>;
  #cellNumber = 0;
  /** For each pipe on which the current cell's marker is still to come. */
  readonly #listeners = new Map<Pipe, { emit: Emit; onEnd: (status: number) => void }>();

  constructor(cwd: string) {
    const options = { cwd, stdin: "piped", stdout: "piped", stderr: "piped" } as const;
    this.process = new KernelProcess(BASH, Deno.makeTempDirSync({ dir: "/dev/shm" }), options);
    this.#input = this.process.child.stdin.getWriter();
    this.#relay("stdout");
    this.#relay("stderr");
    this.ready = this.#runLine(PROLOGUE, () => {});
  }

  async execute(code: string, emit: Emit): Promise<void> {
    const path = `${this.process.dir}/cell`;
    Deno.writeTextFileSync(path, code);
    await this.#runLine(`source ${path} </dev/null >&8 2>&9`, emit);
  }

  changeEnvironment(changes: EnvironmentChanges): Promise<void> {
    const commands = Object.entries(changes).map(([name, value]) =>
      value === null ? `unset -v -- ${quote(name)}` : `export -- ${quote(`${name}=${value}`)}`
    );
    return this.execute(commands.join("\n"), () => {});
  }

  /** A shell is started by its first use, so it has nothing to catch up on. */
  async personalise(): Promise<void> {}

  interrupt(): void {
    this.process.signalGroup("SIGINT");
    // The signal also discards a line that is still being read, and its number with it.
    this.#type(`\n__cell=${this.#cellNumber}\n`);
  }

  async #runLine(line: string, emit: Emit): Promise<void> {
    const endOf = (pipe: Pipe) => new Promise<number>((onEnd) => this.#listeners.set(pipe, { emit, onEnd }));
    this.#type(`{ __cell=${++this.#cellNumber}; } 2>/dev/null; ${line}\n`);
    const [status] = await Promise.all([endOf("stdout"), endOf("stderr")]);
    if (status !== 0) emit(failure("ExitStatus", String(status)));
  }

  /** A write fails only if the shell has gone, which its process reports. */
  #type(text: string): void {
    this.#input.write(new TextEncoder().encode(text)).catch(() => {});
  }

  async #relay(pipe: Pipe): Promise<void> {
    const print = (text: string) => text && this.#listeners.get(pipe)?.emit(printed(pipe, text));
    let held = "";
    for await (const chunk of this.process.child[pipe].pipeThrough(new TextDecoderStream())) {
      held += chunk;
      for (let marker; (marker = MARKER.exec(held));) {
        print(held.slice(0, marker.index));
        held = held.slice(marker.index + MARKER_LENGTH);
        if (Number(marker[1]) !== this.#cellNumber) continue;
        this.#listeners.get(pipe)?.onEnd(Number(marker[2]));
        this.#listeners.delete(pipe);
      }
      // A read may have ended inside a marker.
      const lastNul = held.lastIndexOf("\0");
      const cut = lastNul >= 0 && held.length - lastNul < MARKER_LENGTH ? lastNul : held.length;
      print(held.slice(0, cut));
      held = held.slice(cut);
    }
  }
}

function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}
