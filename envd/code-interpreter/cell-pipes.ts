/** For a kernel whose cells print straight to its stdout and stderr, as their subprocesses do. */
import { type Emit, printed } from "./protocol.ts";

/** The kernel ends each cell with this on both pipes: a NUL, a tag, the cell's number and its status. */
const MARKER = /\0brood-cell (\d{9}) (\d{3})/;
const MARKER_LENGTH = 25;

type Pipe = "stdout" | "stderr";

export class CellPipes {
  cellNumber = 0;
  /** For each pipe on which the current cell's marker is still to come. */
  readonly #listeners = new Map<Pipe, { emit: Emit; onEnd: (status: number) => void }>();
  readonly #betweenCells = { stdout: "", stderr: "" };

  /** Of what is printed between cells, the next one gets the last `keptCharacters` on each pipe. */
  constructor(child: Deno.ChildProcess, private readonly keptCharacters: number) {
    this.#relay("stdout", child.stdout);
    this.#relay("stderr", child.stderr);
  }

  /** Begins the next cell. Resolves with its status, once all that it printed has been emitted. */
  async nextCell(emit: Emit): Promise<number> {
    this.cellNumber++;
    const endOf = (pipe: Pipe) =>
      new Promise<number>((onEnd) => {
        this.#listeners.set(pipe, { emit, onEnd });
        this.#print(pipe, this.#betweenCells[pipe]);
        this.#betweenCells[pipe] = "";
      });
    const [status] = await Promise.all([endOf("stdout"), endOf("stderr")]);
    return status;
  }

  #print(pipe: Pipe, text: string): void {
    if (!text) return;
    const listener = this.#listeners.get(pipe);
    if (listener) return listener.emit(printed(pipe, text));
    const all = this.#betweenCells[pipe] + text;
    this.#betweenCells[pipe] = all.slice(Math.max(0, all.length - this.keptCharacters));
  }

  async #relay(pipe: Pipe, source: ReadableStream<Uint8Array<ArrayBuffer>>): Promise<void> {
    let held = "";
    for await (const chunk of source.pipeThrough(new TextDecoderStream("utf-8", { ignoreBOM: true }))) {
      held += chunk;
      for (let marker; (marker = MARKER.exec(held));) {
        this.#print(pipe, held.slice(0, marker.index));
        held = held.slice(marker.index + MARKER_LENGTH);
        if (Number(marker[1]) !== this.cellNumber) continue;
        this.#listeners.get(pipe)?.onEnd(Number(marker[2]));
        this.#listeners.delete(pipe);
      }
      // A read may have ended inside a marker.
      const lastNul = held.lastIndexOf("\0");
      const cut = lastNul >= 0 && held.length - lastNul < MARKER_LENGTH ? lastNul : held.length;
      this.#print(pipe, held.slice(0, cut));
      held = held.slice(cut);
    }
  }
}
