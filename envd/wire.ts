/** What the host and the guest agree on. A paused sandbox keeps its envd for life, so this contract only grows. */

/** The version of E2B's envd whose behaviour ours offers. The SDKs switch features on by it. */
export const ENVD_VERSION = "0.6.13";

/** E2B's RPCs and REST routes. The only one of envd's ports that the proxy exposes. */
export const ENVD_PORT = 49983;

/** HTTP, for the host alone: see `CONTROL_PATHS`. envd refuses callers inside the guest. */
export const CONTROL_PORT = 49982;

/**
 * Raw TCP, for the host alone: reaches servers bound to the guest's other addresses. The host sends the port as two
 * big-endian bytes; envd answers one byte, `TUNNEL_OPEN` or `TUNNEL_REFUSED`, then relays both ways.
 */
export const TUNNEL_PORT = 49981;
export const TUNNEL_OPEN = 1;
export const TUNNEL_REFUSED = 0;

/** Every guest has the same addresses, inside a namespace of its own, so that any snapshot restores anywhere. */
export const GUEST_LINK = {
  address: "198.18.0.2",
  /** Also the guest's DNS server. */
  gateway: "198.18.0.1",
  prefixLength: 30,
  mac: "02:b2:00:00:00:02",
  gatewayMac: "02:b2:00:00:00:01",
} as const;

/** Where the read-only tools drive (the second block device) is mounted. It holds `bin/busybox` and `bin/deno`. */
export const TOOLS_MOUNT = "/.brood";

/** With this header, a command that is started ends with its program, though a child of that still holds its output. */
export const ENDS_WITH_PROGRAM_HEADER = "brood-ends-with-program";

/** All are POSTs that answer 204 unless they say otherwise, or an error status with a line of text. */
export const CONTROL_PATHS = {
  /** Body: `Handshake`. Ends every boot and restore. Also undoes `freezeDisk`. */
  handshake: "/handshake",
  /** Body: `ClockSetting`. For a guest that was stalled and is still the same sandbox. */
  clock: "/clock",
  /**
   * Stops sending commands' output, and waits until what was sent is acknowledged. `handshake` and `clock` undo it. The
   * envd of Brood 0.1.0 answers 404.
   */
  holdOutput: "/hold-output",
  /** Body: `{env}`, which replaces the variables of commands that start later. The envd of Brood 0.1.0 answers 404. */
  variables: "/variables",
  /** Flushes the root filesystem and blocks writes to it, so that the disk alone can be captured. */
  freezeDisk: "/freeze-disk",
  thawDisk: "/thaw-disk",
  /** Makes the root filesystem fill its disk. Asked only after a boot, so never of an old envd. */
  growDisk: "/grow-disk",
  /** Body: `{device}`. Answers `{usedBytes}` of its filesystem. Like the next, the envd of Brood 0.1.0 answers 404. */
  diskUse: "/disk-use",
  /** Body: `{device, fromBytes}`. Answers `FreeRanges`. */
  freeRanges: "/free-ranges",
  /**
   * Exercises envd's hot paths and settles the guest, so that a template's snapshot starts warm and stays quiet. With
   * `{"brief": true}` it only rehearses a handshake and one command, for a guest that waits in the ready pool.
   */
  warmUp: "/warm-up",
} as const;

export const MAX_FREE_RANGES = 4096;

/** Blocks of 4 KiB that were free at some time between the request and its answer, in bytes and in ascending order. */
export interface FreeRanges {
  ranges: [offset: number, length: number][];
  /** Where to go on, unless the disk's end was reached. */
  nextBytes?: number;
}

export interface ClockSetting {
  unixTimeMs: number;
}

/** What commands get unless they ask otherwise. */
export interface GuestDefaults {
  /** A name, or `uid[:gid]` as in an OCI image. */
  user: string;
  /** Absent means the user's home. */
  workdir?: string;
  env: Record<string, string>;
}

export interface GuestIdentity extends GuestDefaults {
  sandboxId: string;
  templateId: string;
  /** Absent means that envd asks for no token. */
  accessToken?: string;
}

/** Replaces the guest's identity whole, and drops every stream and connection of its former life. */
export interface Handshake extends GuestIdentity, ClockSetting {
  /** Base64. Credited to the kernel's pool, which is then reseeded. */
  entropy: string;
}
