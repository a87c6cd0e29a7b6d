/** Tells the proxy threads, which cannot share a signal, when a VM or a peer is gone. */
import type { Target } from "../sandboxes/routing.ts";
import { LifeCounts } from "./life-counts.ts";
import { PAUSE_READ_AHEAD_BYTES } from "./limits.ts";
import type { ProxyThreadCalls, SentLife, SentTarget } from "./messages.ts";

interface Life {
  lifeId: number;
  counts: LifeCounts;
}

const NEVER = new AbortController().signal;

export class Lives {
  readonly #bySignal = new WeakMap<AbortSignal, Life>();
  #lastId = 0;

  constructor(private readonly tellAll: (name: keyof ProxyThreadCalls, ...args: number[]) => void) {}

  send(target: Target): SentTarget {
    if (target.kind === "sleeping") return target;
    if (target.kind === "peer") {
      const { gone, ...rest } = target;
      return { ...rest, ...this.#sent(gone ?? NEVER) };
    }
    const { gone, onPause, onIdleCheck, ...rest } = target;
    const { counts } = this.#lifeOf(gone);
    onIdleCheck?.(() => counts.get("envd") + counts.get("others"));
    onPause?.(() => this.#readAhead(this.#lifeOf(gone)));
    return { ...rest, ...this.#sent(gone) };
  }

  #sent(gone: AbortSignal): SentLife {
    const { lifeId, counts } = this.#lifeOf(gone);
    return { lifeId, counts: counts.shared };
  }

  #lifeOf(gone: AbortSignal): Life {
    const known = this.#bySignal.get(gone);
    if (known) return known;
    const life = { lifeId: ++this.#lastId, counts: new LifeCounts() };
    const end = () => {
      life.counts.add("isGone", 1);
      this.tellAll("endLife", life.lifeId);
    };
    if (gone.aborted) end();
    else gone.addEventListener("abort", end, { once: true });
    this.#bySignal.set(gone, life);
    return life;
  }

  /** Says whether any output is on its way to a client. */
  #readAhead({ lifeId, counts }: Life): boolean {
    const streams = counts.get("outputStreams");
    if (streams > 0) this.tellAll("readAhead", lifeId, PAUSE_READ_AHEAD_BYTES / streams);
    return streams > 0;
  }
}
