import { JupyterClient, newConnectionInfo } from "./jupyter-client.ts";
import { outputOfMessage } from "./jupyter-output.ts";
import { type EnvironmentChanges, type Kernel, KernelProcess } from "./kernel.ts";
import type { Emit, Output } from "./protocol.ts";

export const FLUSHED = "brood_flushed";

/** What differs from one Jupyter kernel to the next. */
export interface JupyterLanguage {
  command(connectionFile: string): string[];
  env?: Record<string, string>;
  /** Code that runs before a user's first. */
  prologue: string;
  /** For a kernel that may report itself idle ahead of its output: code that broadcasts `FLUSHED` behind it. */
  flush?: string;
  /** Code that applies the changes, which are given as a string literal that holds JSON. */
  changeEnvironment(changesLiteral: string): string;
}

export class JupyterKernel implements Kernel {
  readonly process: KernelProcess;
  readonly ready: Promise<void>;
  #client?: JupyterClient;

  constructor(private readonly language: JupyterLanguage, cwd: string) {
    const dir = Deno.makeTempDirSync({ dir: "/dev/shm" });
    const info = newConnectionInfo();
    Deno.writeTextFileSync(`${dir}/connection.json`, JSON.stringify(info));
    const options = { cwd, env: language.env, stdin: "null", stdout: "null", stderr: "null" } as const;
    this.process = new KernelProcess(language.command(`${dir}/connection.json`), dir, options);
    this.ready = JupyterClient.connect(info, this.process).then((client) => void (this.#client = client));
  }

  async execute(code: string, emit: Emit): Promise<void> {
    const client = this.#client!;
    const flushed = Promise.withResolvers<void>();
    // An error comes as a broadcast, in the reply, or both.
    let error: Output | undefined;
    client.onMessage = (type, content) => {
      if (type === FLUSHED) flushed.resolve();
      const output = outputOfMessage(type, content);
      if (output?.type === "error") error ??= output;
      else if (output) emit(output);
    };
    await client.execute(code, false);
    if (this.language.flush && await client.execute(this.language.flush, true)) await flushed.promise;
    client.onMessage = undefined;
    if (error) emit(error);
  }

  async changeEnvironment(changes: EnvironmentChanges): Promise<void> {
    await this.#client!.execute(this.language.changeEnvironment(JSON.stringify(JSON.stringify(changes))), true);
  }

  async personalise(): Promise<void> {
    await this.#client!.execute(this.language.prologue, true);
  }

  interrupt(): void {
    this.#client?.interrupt();
  }
}
