import { NO_BYTES } from "../sys/bytes.ts";
import { offload } from "../sys/event-loop.ts";
import { openFile } from "../sys/kernel-file.ts";
import { checked, libc, O_RDONLY } from "../sys/libc.ts";
import { rootDisk } from "../sys/root-disk.ts";
import { timespec } from "../sys/timer.ts";

const CLOCK_REALTIME = 0;
const RNDADDENTROPY = 0x40085203;
const RNDRESEEDCRNG = 0x5207;
const FIFREEZE = 0xc0045877;
const FITHAW = 0xc0045878;
const FIGETBSZ = 2;
const EXT4_IOC_RESIZE_FS = 0x40086610;

/** The guest's clock, random generator and root filesystem. */
export class Machine {
  readonly #random = openFile("/dev/urandom", O_RDONLY);
  readonly #root = openFile("/", O_RDONLY);
  #freezing?: Promise<number>;

  constructor() {
    // An earlier envd may have died with the disk frozen.
    libc().ioctl(this.#root, FITHAW, NO_BYTES);
  }

  setClock(unixTimeMs: number): void {
    checked("set the clock", libc().clock_settime(CLOCK_REALTIME, BigInt64Array.of(...timespec(unixTimeMs))));
  }

  /** Without the reseed, clones would draw the same numbers for up to a minute. */
  reseed(entropy: Uint8Array): void {
    // A `struct rand_pool_info`: the bits to credit, the length, the bytes.
    const info = new Uint8Array(8 + entropy.length);
    new Int32Array(info.buffer, 0, 2).set([8 * entropy.length, entropy.length]);
    info.set(entropy, 8);
    checked("add entropy", libc().ioctl(this.#random, RNDADDENTROPY, info));
    checked("reseed", libc().ioctl(this.#random, RNDRESEEDCRNG, NO_BYTES));
  }

  growDisk(): void {
    const blockBytes = new Int32Array(1);
    checked("read the block size", libc().ioctl(this.#root, FIGETBSZ, blockBytes));
    const blocks = BigInt(Deno.readTextFileSync("/sys/block/vda/size")) * 512n / BigInt(blockBytes[0]);
    checked("grow the root filesystem", libc().ioctl(this.#root, EXT4_IOC_RESIZE_FS, BigUint64Array.of(blocks)));
  }

  async freezeDisk(): Promise<void> {
    rootDisk.mayBeFrozen = true;
    if (await (this.#freezing ??= offload(() => libc().ioctlAsync(this.#root, FIFREEZE, NO_BYTES))) === 0) return;
    this.#freezing = undefined;
    rootDisk.mayBeFrozen = false;
    throw new Error("cannot freeze the root filesystem");
  }

  /** Also undoes a freeze that its caller gave up waiting for. */
  async thawDisk(): Promise<void> {
    if (!this.#freezing) return;
    await this.#freezing;
    this.#freezing = undefined;
    libc().ioctl(this.#root, FITHAW, NO_BYTES);
    rootDisk.mayBeFrozen = false;
  }
}
