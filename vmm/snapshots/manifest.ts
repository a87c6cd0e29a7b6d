import { z } from "zod";
import type { GuestDefaults } from "../../envd/wire.ts";
import type { HypervisorIdentity, Shape } from "../hypervisor/hypervisor.ts";
import { isLayerId, type LayerId, type Stack } from "../layers/layer-id.ts";
import { VmmError } from "../sys/errors.ts";

export const MANIFEST_VERSION = 1;
/** Of a manifest with drives, which a release that knows none must refuse rather than start without them. */
const VERSION_WITH_DRIVES = 2;
export const READABLE_VERSIONS = [MANIFEST_VERSION, VERSION_WITH_DRIVES] as const;

/** A template, a snapshot and a paused sandbox are each one of these. It never changes once written. */
export interface Manifest {
  version: typeof READABLE_VERSIONS[number];
  shape: Shape;
  /** The part of `shape` that the guest has online. Without it, all. */
  size?: Shape;
  disk: RootDisk;
  defaults: GuestDefaults;
  /** Without it, starting is a boot from the disk. */
  memory?: SavedMemory;
  /** In the order of their devices. Set it through `withDrives`. */
  drives?: AttachedDrive[];
  /** The guest has, or once had, shared volumes mounted. */
  hasSharedMounts?: boolean;
  /** For the operator's extension: what a sandbox made from this snapshot inherits. */
  extensionParams?: Record<string, unknown>;
}

/** A further block device, with an ext4 filesystem. */
export interface AttachedDrive extends RootDisk {
  readOnly: boolean;
  /** Absent while the device only keeps the place of a drive of its size. */
  mount?: { name: string; path: string; subPath?: string };
  /** Its content is also a volume's, and each sandbox that is made from this snapshot gets a volume for it. */
  isVolume?: boolean;
}

export interface DiskImage {
  layers: Stack;
  sizeBytes: number;
}

export interface RootDisk extends DiskImage {
  /** How many of the lowest layers are an image's. Many templates share those, so they are never merged. */
  baseDepth: number;
}

export interface SavedMemory {
  layers: Stack;
  deviceState: LayerId;
  /** The earliest snapshots have none. */
  deviceStateCrc32?: number;
  /** The guest has this drive mounted, so it stays whatever newer one the host has. */
  tools: DiskImage;
  guestKernel: string;
  origin: Origin;
}

/** What a guest ran on. */
export interface Origin {
  hypervisor: HypervisorIdentity;
  cpu: string;
  hostKernel: string;
}

const layerId = z.string().refine(isLayerId);
const count = z.int().nonnegative();
const shape = z.object({ vcpus: count, memoryMiB: count });
const diskImage = z.object({ layers: z.array(layerId), sizeBytes: count });

const schema: z.ZodType<Manifest> = z.object({
  version: z.literal(READABLE_VERSIONS),
  shape,
  size: shape.optional(),
  disk: diskImage.extend({ baseDepth: count }),
  defaults: z.object({ user: z.string(), workdir: z.string().optional(), env: z.record(z.string(), z.string()) }),
  memory: z.object({
    layers: z.array(layerId),
    deviceState: layerId,
    deviceStateCrc32: count.optional(),
    tools: diskImage,
    guestKernel: z.string(),
    origin: z.object({
      hypervisor: z.object({
        name: z.enum(["firecracker", "qemu"]),
        version: z.string(),
        accelerator: z.enum(["kvm", "tcg"]),
      }),
      cpu: z.string(),
      hostKernel: z.string(),
    }),
  }).optional(),
  drives: z.array(diskImage.extend({
    baseDepth: count,
    readOnly: z.boolean(),
    mount: z.object({ name: z.string(), path: z.string(), subPath: z.string().optional() }).optional(),
    isVolume: z.boolean().optional(),
  })).optional(),
  hasSharedMounts: z.boolean().optional(),
  extensionParams: z.record(z.string(), z.unknown()).optional(),
});

/** Checks a stored manifest before it is acted on. */
export function parseManifest(stored: unknown): Manifest {
  const version = (stored as { version?: unknown } | null)?.version;
  if (!READABLE_VERSIONS.some((readable) => readable === version)) {
    const remedy = `This release reads up to version ${VERSION_WITH_DRIVES}: upgrade Brood.`;
    throw new VmmError("incompatible", `The snapshot has format version ${version}. ${remedy}`);
  }
  const parsed = schema.safeParse(stored);
  if (parsed.success) return parsed.data;
  throw new VmmError("incompatible", `The snapshot's manifest is damaged: ${z.prettifyError(parsed.error)}`);
}

/** The manifest of an image that has never run. */
export function imageManifest(shape: Shape, image: DiskImage, defaults: GuestDefaults): Manifest {
  const disk = { layers: image.layers, sizeBytes: image.sizeBytes, baseDepth: image.layers.length };
  return { version: MANIFEST_VERSION, shape, disk, defaults };
}

export function withDrives(manifest: Manifest, drives: AttachedDrive[]): Manifest {
  return drives.length === 0 ? manifest : { ...manifest, version: VERSION_WITH_DRIVES, drives };
}

/** Every file in the layers directory that the snapshot needs. */
export function layersOf({ disk, memory, drives = [] }: Manifest): LayerId[] {
  const disks = [disk, ...drives].flatMap(({ layers }) => layers);
  return [...disks, ...memory ? [...memory.layers, memory.deviceState, ...memory.tools.layers] : []];
}
