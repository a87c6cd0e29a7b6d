import { LRUCache } from "lru-cache";
import type { LayerId } from "../layers/layer-id.ts";
import { NO_EGRESS } from "../network/network.ts";
import type { SharedMount } from "../network/volume-gate.ts";
import { layersOf, type Manifest } from "../snapshots/manifest.ts";
import { sizeOf } from "../snapshots/sizes.ts";
import { randomSecret } from "../sys/random-id.ts";
import type { Admission } from "./admission.ts";
import type { Capture } from "./capture.ts";
import type { Machines } from "./machines.ts";

/** Each has a memory image of its own in the host's page cache. */
const MAX_KEPT = 8;
const KEPT_UNUSED_MS = 10 * 60_000;
/** A template and mounts that are asked for twice within this time get a snapshot. */
const REPEAT_MS = 60_000;
const MAX_REMEMBERED = 1000;

interface Entry {
  template: Manifest;
  mounts: readonly SharedMount[];
  isTried: boolean;
  capture?: Capture;
}

/**
 * Snapshots of templates with shared volumes already mounted, for the creates that keep asking for the same ones. They
 * are only a cache: none is recorded, and a create that finds none has its guest mount the volumes.
 */
export class MountedTemplates {
  readonly #askedOnce = new LRUCache<string, true>({ max: MAX_REMEMBERED, ttl: REPEAT_MS });
  readonly #entries = new LRUCache<string, Entry>({
    max: MAX_KEPT,
    ttl: KEPT_UNUSED_MS,
    updateAgeOnGet: true,
    dispose: ({ capture }) => capture?.[Symbol.dispose](),
  });

  constructor(private readonly machines: Machines, private readonly admission: Admission) {}

  /** For a create: what to restore in place of the template, if that has been made. */
  find(template: Manifest, mounts: readonly SharedMount[]): Manifest | undefined {
    if (mounts.length === 0 || !template.memory || template.drives || template.hasSharedMounts) return undefined;
    const key = JSON.stringify([template.memory.deviceState, mounts]);
    const entry = this.#entries.get(key);
    if (entry) return entry.capture?.manifest;
    if (this.#askedOnce.delete(key)) this.#entries.set(key, { template, mounts, isTried: false });
    else this.#askedOnce.set(key, true);
  }

  /** For one that would not restore. The template itself may be sound. */
  forget(manifest: Manifest): void {
    for (const [key, { capture }] of [...this.#entries]) if (capture?.manifest === manifest) this.#entries.delete(key);
  }

  /** Begins to make one that is wanted. */
  adjust(): Promise<void> | undefined {
    const wanted = [...this.#entries].find(([, { isTried }]) => !isTried);
    if (!wanted || this.admission.queued > 0 || !this.admission.hasRoomFor(sizeOf(wanted[1].template))) return;
    return this.#make(...wanted);
  }

  /** Forgets those whose template no longer exists, and gives the layers of the rest. */
  retain(inUse: ReadonlySet<LayerId>): LayerId[] {
    this.#entries.purgeStale();
    for (const [key, { template }] of [...this.#entries]) {
      if (!inUse.has(template.memory!.deviceState)) this.#entries.delete(key);
    }
    return [...this.#entries.values()].flatMap(({ capture }) => capture ? layersOf(capture.manifest) : []);
  }

  async #make(key: string, entry: Entry): Promise<void> {
    entry.isTried = true;
    const { template, mounts } = entry;
    // Nobody has asked for this guest, so what runs in it reaches neither the network nor the volumes' files.
    await using machine = await this.machines.start({
      manifest: template,
      identity: { ...template.defaults, sandboxId: "", templateId: "", accessToken: randomSecret() },
      egress: NO_EGRESS,
      sharedMounts: mounts.map((mount) => ({ ...mount, isOnlyToMount: true })),
      tenant: "",
    });
    entry.capture = await machine.captureTemplate();
    if (this.#entries.peek(key) !== entry) entry.capture[Symbol.dispose]();
  }
}
