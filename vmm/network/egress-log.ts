import { LRUCache } from "lru-cache";

/** For each sandbox. */
export const MAX_EGRESS_ENTRIES = 1000;
const MAX_TEXT_LENGTH = 253;

/** Something that a guest did, or tried. Equal ones are counted together. */
export interface EgressEvent {
  kind: "lookup" | "connection" | "header";
  /** A name if one is known, else the address. */
  host: string;
  address?: string;
  port?: number;
  protocol?: "tcp" | "udp";
  /** For a header: whether it was set. */
  allowed: boolean;
  rule: string;
  header?: string;
  secret?: string;
  /** Why a connection failed, or a header was left out. */
  detail?: string;
}

export interface EgressEntry {
  event: EgressEvent;
  count: number;
  lastAtMs: number;
}

/** What one guest has tried since its entries were last taken. */
export class EgressLog {
  readonly #entries = new Map<string, EgressEntry>();
  #names?: LRUCache<string, string>;

  add(event: EgressEvent, count = 1, lastAtMs: number = Date.now()): void {
    const shown = { ...event, host: printable(event.host), detail: event.detail && printable(event.detail) };
    const key = JSON.stringify(shown);
    const former = this.#entries.get(key);
    if (!former && this.#entries.size >= MAX_EGRESS_ENTRIES) return;
    this.#entries.set(key, { event: shown, count: count + (former?.count ?? 0), lastAtMs });
  }

  take(): EgressEntry[] {
    const entries = [...this.#entries.values()];
    this.#entries.clear();
    return entries;
  }

  noteAnswer(name: string, addresses: string[]): void {
    for (const address of addresses) (this.#names ??= new LRUCache({ max: MAX_EGRESS_ENTRIES })).set(address, name);
  }

  /** The name that the guest last looked up to get this address. */
  nameOf(address: string): string | undefined {
    return this.#names?.get(address);
  }
}

/** A guest chooses these bytes. */
function printable(text: string): string {
  return text.slice(0, MAX_TEXT_LENGTH).replaceAll(/[^ -~]/g, "?");
}
