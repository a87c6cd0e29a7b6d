/** A VM's `shape` is its virtual hardware, which is fixed at boot. Its `size` is the part that the guest has online. */
import type { Shape } from "../hypervisor/hypervisor.ts";
import type { Manifest } from "./manifest.ts";

/** Linux takes memory offline in blocks of this size, in machines below 64 GiB. */
export const MEMORY_BLOCK_MIB = 128;
const MAX_RESIZABLE_MIB = 60 * 1024;

type Sized = Pick<Manifest, "shape" | "size">;

export function sizeOf({ shape, size }: Sized): Shape {
  return size ?? shape;
}

export function isSameShape(a: Shape, b: Shape): boolean {
  return a.vcpus === b.vcpus && a.memoryMiB === b.memoryMiB;
}

/** Says why a guest cannot take that size without a boot, if it cannot. */
export function whyCannotBecome(guest: Sized, { vcpus, memoryMiB }: Shape): string | undefined {
  const [{ shape }, { memoryMiB: presentMiB }] = [guest, sizeOf(guest)];
  if (vcpus > shape.vcpus) return `it can have ${shape.vcpus} vCPUs at most`;
  if (memoryMiB < presentMiB) return `its memory cannot drop below ${presentMiB} MiB`;
  if (memoryMiB > shape.memoryMiB) return `it can have ${shape.memoryMiB} MiB at most`;
  if ((memoryMiB - presentMiB) % MEMORY_BLOCK_MIB !== 0) return `its memory grows in steps of ${MEMORY_BLOCK_MIB} MiB`;
}

/** Says why a guest of `size` cannot be booted with room to grow to `largest`, if it cannot. */
export function whyCannotGrowTo(size: Shape, largest: Shape): string | undefined {
  if (largest.vcpus < size.vcpus || largest.memoryMiB < size.memoryMiB) return "a maximum is below the size itself";
  if (largest.memoryMiB === size.memoryMiB) return undefined;
  if (largest.memoryMiB > MAX_RESIZABLE_MIB) return `memory that grows is limited to ${MAX_RESIZABLE_MIB} MiB`;
  if ((largest.memoryMiB - size.memoryMiB) % MEMORY_BLOCK_MIB !== 0) {
    return `the two memory sizes must differ by a multiple of ${MEMORY_BLOCK_MIB} MiB`;
  }
}

/** The same disks, to be booted at another size. It keeps its room to grow, if that still suits. */
export function bootedAs(manifest: Manifest, size: Shape): Manifest {
  const keepsRoom = manifest.size && !whyCannotGrowTo(size, manifest.shape);
  return { ...manifest, memory: undefined, ...keepsRoom ? { size } : { shape: size, size: undefined } };
}
