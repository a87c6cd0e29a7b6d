import type { BlockDevice, ReadOnlyDevice } from "../io/block-device.ts";
import { type Attributes, OPEN_FLAG, ROOT_NODE } from "./wire.ts";

const REGULAR_FILE = 0o100666;

export interface FuseFile extends Attributes {
  name: string;
  openFlags: number;
  reader: ReadOnlyDevice;
  writer?: BlockDevice;
}

/** The content of the mount: one flat directory. A file's node follows from its name, and so survives a restart. */
export class FuseFiles {
  readonly #byNode = new Map<number, FuseFile>();

  constructor(private readonly mountPoint: string) {}

  /** Unguessable: knowing it is the permission to use the file. */
  newName(): string {
    const name = crypto.getRandomValues(new Uint8Array(24)).toHex();
    return nodeOf(name) <= ROOT_NODE || this.#byNode.has(nodeOf(name)) ? this.newName() : name;
  }

  pathOf(name: string): string {
    return `${this.mountPoint}/${name}`;
  }

  /** Not cached: the layers under it are, once for all disks. */
  addDisk(name: string, disk: BlockDevice): void {
    this.#add({ name, openFlags: OPEN_FLAG.DIRECT_IO, reader: disk, writer: disk });
  }

  addImage(name: string, image: ReadOnlyDevice): void {
    this.#add({ name, openFlags: OPEN_FLAG.KEEP_CACHE, reader: image });
  }

  remove(name: string): void {
    this.#byNode.delete(nodeOf(name));
  }

  byNode(node: number): FuseFile | undefined {
    return this.#byNode.get(node);
  }

  byName(name: string): FuseFile | undefined {
    const file = this.#byNode.get(nodeOf(name));
    return file?.name === name ? file : undefined;
  }

  #add(file: Omit<FuseFile, keyof Attributes>): void {
    const node = nodeOf(file.name);
    this.#byNode.set(node, { ...file, node, mode: REGULAR_FILE, sizeBytes: file.reader.sizeBytes });
  }
}

function nodeOf(name: string): number {
  return parseInt(name.slice(0, 13), 16);
}
