// What a server and its storage daemon say to each other: one JSON value a line, over a unix socket.
// A server must be able to upgrade any earlier daemon, so the framing, `Hello` and `restart` never change.
import type { LayerId, Stack } from "../layers/layer-id.ts";
import type { Extent } from "../layers/layer-sink.ts";
import type { SourceOptions } from "../remote/layer-sources.ts";
import type { Failure } from "../sys/errors.ts";

export type DiskTransport = "ublk" | "fuse";

export interface DaemonSettings {
  /** Which of the server's daemons this is, from 0. */
  number: number;
  layersDir: string;
  /** The daemons' alone, and on the same filesystem as `layersDir`. */
  writableDir: string;
  /** On a tmpfs, and the same for every server that is to adopt this daemon. */
  runDir: string;
  diskTransport: DiskTransport | "auto";
  /** Free space that guests' writes and merges must leave. */
  reserveBytes: number;
  sources: SourceOptions;
}

export interface OpenedImage {
  path: string;
  /** What a guest will probably touch first. The server prefetches it, since the daemon must not use its own mount. */
  workingSet: Extent[];
}

/** What the storage daemon holds for one owner. */
export interface Holding {
  owner: string;
  /** Every layer that the owner's disk and images read from. */
  layers: LayerId[];
}

/** How much of a disk holds data, as opposed to zeros that take no space. */
export interface DiskUse {
  storedBytes: number;
  /** The part that lies above the image's layers. */
  ownBytes: number;
}

export interface LayerCheck {
  /** `unreadable` says nothing of the layer: its registry or object store did not answer. */
  state: "sound" | "no_checksums" | "mended" | "damaged" | "unreadable";
  detail?: string;
}

/** The calls that the client offers as they are. */
export interface LayerCalls {
  /** The owner's one writable disk: a block device under ublk, else a regular file. `stack` may be empty. */
  openDisk(owner: string, stack: Stack, sizeBytes: number): Promise<string>;
  /**
   * Turns the disk's writable layer into the sealed layer `id` without copying it, and starts a new one.
   * Returns the disk's sealed stack, which lacks `id` if nothing was written. The caller syncs the new file.
   * On failure the disk is as it was.
   */
  sealDisk(owner: string, id: LayerId): Promise<Stack>;
  measureDisk(owner: string, baseDepth: number): Promise<DiskUse>;
  /** Starts to note what is written to the disk. Call it before the guest is asked for its free ranges. */
  beginTrim(owner: string, id: string): Promise<void>;
  /** Discards those ranges, but for what was written since. It does nothing after a restart, or another `beginTrim`. */
  finishTrim(owner: string, id: string, free: Extent[]): Promise<void>;
  /** Writes and syncs the layer `id`, which reads the same as the consecutive layers `run`. Stalls no guest. */
  merge(run: Stack, id: LayerId): Promise<void>;
  /** Makes every open disk that contains `run` read `merged` in its place. */
  substitute(run: Stack, merged: LayerId): Promise<void>;
  /** The ranges of a stack that hold data, in ascending order. The rest reads as zeros. */
  dataExtents(stack: Stack): Promise<Extent[]>;
  holdings(): Promise<Holding[]>;
  /** Reads all of a layer, and mends it from the object store if it is damaged. */
  checkLayer(id: LayerId): Promise<LayerCheck>;
  /** The damage that reads have met in these layers, which explains why a VM that uses them has failed. */
  damageIn(layers: Stack): Promise<string | undefined>;
}

export interface Calls extends LayerCalls {
  openImage(owner: string, stack: Stack, sizeBytes: number): Promise<OpenedImage>;
  /** The owner's block device, if it has one: its page cache must be flushed before a seal. */
  blockDeviceOf(owner: string): Promise<string | null>;
  /** The owners that have a disk open. */
  diskOwners(): Promise<string[]>;
  /** Returns the FUSE paths that no longer exist. */
  release(owner: string): Promise<string[]>;
  /** Neither is answered: the daemon exits. */
  restart(): Promise<void>;
  stop(): Promise<void>;
}

export interface Request {
  id: number;
  method: keyof Calls;
  args: unknown[];
}

export interface Hello {
  /** Stands for the daemon's code and settings. */
  build: string;
  pid: number;
  diskTransport: DiskTransport;
  /** Why `auto` did not pick ublk. */
  whyNotUblk?: string;
}

export type Message =
  /** Always the first. */
  | { hello: Hello }
  | { id: number; result?: unknown; failure?: Failure }
  | { warning: string };

/** One end of the socket. */
export class Channel<In, Out> {
  #lastSend: Promise<void> = Promise.resolve();

  constructor(private readonly socket: Deno.Conn) {}

  /** A message to a peer that has gone is dropped: `receive` is what notices. */
  send(message: Out): void {
    const bytes = new TextEncoder().encode(`${JSON.stringify(message)}\n`);
    this.#lastSend = this.#lastSend.then(async () => {
      for (let at = 0; at < bytes.length;) at += await this.socket.write(bytes.subarray(at));
    }).catch(() => {});
  }

  /** Ends when either side closes or dies. */
  async *receive(): AsyncGenerator<In, void> {
    const decoder = new TextDecoder();
    const buffer = new Uint8Array(65536);
    let unfinished = "";
    for (let count; (count = await this.socket.read(buffer).catch(() => null));) {
      const lines = decoder.decode(buffer.subarray(0, count), { stream: true }).split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop()!;
      for (const line of lines) yield JSON.parse(line);
    }
  }

  close(): void {
    this.socket[Symbol.dispose]();
  }
}
