/** While the root filesystem is frozen for a capture, a write on the main thread would keep envd from thawing it. */
export const rootDisk = { mayBeFrozen: false };
