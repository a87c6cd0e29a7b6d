import { type EnvironmentChanges, type Kernel, KernelEnded } from "./kernel.ts";
import { type Language, languageOfCell, startKernel } from "./languages.ts";
import { type Emit, type Environment, failure } from "./protocol.ts";

/** An interrupt is lost if it comes before the code has begun, or if the code catches it. */
const INTERRUPT_AGAIN_MS = 3000;

export interface Execution {
  code: string;
  /** Laid over the kernel's variables. Those that an earlier execution had, and this one lacks, are taken back. */
  env: Environment;
  emit: Emit;
  /** Interrupts the code, or drops it if it has not begun. */
  signal: AbortSignal;
}

interface Session {
  kernel: Kernel;
  env: Environment;
  executions: number;
}

/** A place where code runs, one execution at a time. Its kernel starts when first needed, and again if it ends. */
export class Context {
  readonly id: string = crypto.randomUUID();
  #session?: Session;
  #isClosed = false;
  #queue: Promise<void> = Promise.resolve();

  constructor(readonly language: Language, readonly cwd: string) {}

  /** Starts the kernel ahead of its first use, with the slow libraries loaded. */
  async warmUp(): Promise<void> {
    const { kernel } = this.#liveSession(true);
    await kernel.ready;
    // A kernel's first execution is slow too.
    await kernel.process.whileAlive(kernel.personalise());
  }

  /** Never rejects: a failure is one of the outputs. */
  execute(execution: Execution): Promise<void> {
    return this.#queue = this.#queue.then(() => this.#executeNow(execution)).catch((error: Error) => {
      execution.emit(failure(error.name, error.message));
    });
  }

  /** Ends the kernel, with whatever it runs. */
  reset(): void {
    this.#session?.kernel.process.signalAll("SIGKILL");
    this.#session = undefined;
  }

  /** Also fails the executions that still wait their turn. */
  close(): void {
    this.#isClosed = true;
    this.reset();
  }

  toJSON(): object {
    return { id: this.id, language: this.language, cwd: this.cwd };
  }

  async #executeNow({ code, env, emit, signal }: Execution): Promise<void> {
    if (signal.aborted) return;
    const session = this.#liveSession(false, languageOfCell(this.language, code));
    const { kernel } = session;
    await kernel.process.whileAlive(prepare(session, env));
    if (signal.aborted) return;

    using cleanUp = new DisposableStack();
    const interrupt = () => {
      kernel.interrupt();
      cleanUp.adopt(setInterval(() => kernel.interrupt(), INTERRUPT_AGAIN_MS), clearInterval);
    };
    signal.addEventListener("abort", interrupt);
    cleanUp.defer(() => signal.removeEventListener("abort", interrupt));
    emit({ type: "number_of_executions", execution_count: ++session.executions });
    await kernel.process.whileAlive(kernel.execute(code, emit));
  }

  #liveSession(preload: boolean, language: Language = this.language): Session {
    if (this.#isClosed) throw new KernelEnded("The context was removed");
    if (!this.#session || this.#session.kernel.process.ended.aborted) {
      this.#session = { kernel: startKernel(language, this.cwd, preload), env: {}, executions: 0 };
    }
    return this.#session;
  }
}

async function prepare(session: Session, env: Environment): Promise<void> {
  await session.kernel.ready;
  if (session.executions === 0) await session.kernel.personalise();
  const changes = environmentChanges(session.env, env);
  if (Object.keys(changes).length > 0) await session.kernel.changeEnvironment(changes);
  session.env = env;
}

/** Only differences are sent, so a variable that the user's code has set stays as it is. */
function environmentChanges(before: Environment, after: Environment): EnvironmentChanges {
  const names = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  return Object.fromEntries(names.map((name) => [name, after[name] ?? Deno.env.get(name) ?? null]));
}
