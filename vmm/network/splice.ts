import type { Socket } from "node:net";

/** Joins two connections, each at its reader's pace. An end is passed on as an end; a break breaks both. */
export function splice(a: Socket, b: Socket): void {
  for (const [from, to] of [[a, b], [b, a]]) {
    from.allowHalfOpen = true;
    from.on("error", () => to.destroy());
    from.on("close", () => from.readableEnded ? to.destroySoon() : to.destroy());
    from.pipe(to);
  }
  if (a.destroyed) b.destroy();
  if (b.destroyed) a.destroy();
}
