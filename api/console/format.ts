/** Values as text, and back. */
import type { Schemas } from "../../openapi/client.ts";

export const MIB = 2 ** 20;
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

export function bytes(count: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, count)) / 10));
  return `${Number((count / 1024 ** power).toFixed(1))} ${UNITS[power]}`;
}

export function milliseconds(ms: number): string {
  return ms < 1000 ? `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms` : `${Number((ms / 1000).toFixed(1))} s`;
}

export function size({ cpuCount, memoryMB }: { cpuCount: number; memoryMB: number }): string {
  // A template that has not been built has none.
  return cpuCount > 0 ? `${cpuCount} vCPU, ${bytes(memoryMB * MIB)}` : "";
}

export function stateOf({ state, asleep, termination }: Schemas["ListedSandbox"]): string {
  return asleep ? "asleep" : termination?.reason ?? state;
}

export function plural(count: number, one: string, many = `${one}s`): string {
  return `${count} ${count === 1 ? one : many}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** `a=1, b=2`. */
export function parsePairs(text: string): Record<string, string> {
  const pairs = text.split(",").map((pair) => pair.trim()).filter(Boolean).map((pair) => {
    const at = pair.indexOf("=");
    if (at < 1) throw new Error(`${JSON.stringify(pair)} is not name=value`);
    return [pair.slice(0, at).trim(), pair.slice(at + 1).trim()];
  });
  return Object.fromEntries(pairs);
}

export function optionalNumber(text: string): number | undefined {
  return text === "" ? undefined : Number(text);
}
