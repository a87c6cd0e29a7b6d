/** Sizes and durations as people type them. A bare number is refused unless the caller names its unit. */
import { CliError } from "./errors.ts";

const MS_PER_UNIT = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 } as const;
const DURATION_WORDS = /^(?:(ms)|(s)(?:ec(?:ond)?s?)?|(m)(?:in(?:ute)?s?)?|(h)(?:(?:ou)?rs?)?|(d)(?:ays?)?)$/;
const SIZE_PREFIXES = ["", "k", "m", "g", "t"];

export const MIB = 2 ** 20;

/** Milliseconds in `90s`, `5 min` or `1h30m`. */
export function parseDurationMs(text: string, bareUnit?: keyof typeof MS_PER_UNIT): number {
  const refusal = new CliError(`"${text}" is not a duration: write it like 90s, 5m, 1h30m or 2d`);
  const written = withUnit(text, bareUnit ?? "");
  if (written === "0") return 0;
  if (!/^(\d+(\.\d+)? *[a-z]+ *){1,5}$/.test(written)) throw refusal;

  let totalMs = 0;
  for (const [, amount, word] of written.matchAll(/([\d.]+) *([a-z]+)/g)) {
    const unit = word.match(DURATION_WORDS)?.slice(1).find(Boolean) as keyof typeof MS_PER_UNIT | undefined;
    if (!unit) throw refusal;
    totalMs += Number(amount) * MS_PER_UNIT[unit];
  }
  if (totalMs > Number.MAX_SAFE_INTEGER) throw refusal;
  return Math.round(totalMs);
}

/** Bytes in `512MiB` or `1.5g`. As with Docker, every spelling is a power of 1024: `1GB` is `1GiB`. */
export function parseSizeBytes(text: string, bareUnit?: "B" | "MiB"): number {
  const written = withUnit(text, bareUnit ?? "");
  if (written === "0") return 0;
  const [, amount, prefix = ""] = written.match(/^(\d+(?:\.\d+)?) *(?:([kmgt])i?b?|b)$/) ?? [];
  const bytes = Math.round(Number(amount) * 1024 ** SIZE_PREFIXES.indexOf(prefix));
  if (!Number.isSafeInteger(bytes)) throw new CliError(`"${text}" is not a size: write it like 512MiB or 20GiB`);
  return bytes;
}

function withUnit(text: string, bareUnit: string): string {
  const trimmed = text.trim();
  return (/^[\d.]+$/.test(trimmed) ? trimmed + bareUnit : trimmed).toLowerCase();
}

export function formatSize(bytes: number): string {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_PREFIXES.length - 1);
  const unit = power === 0 ? "B" : `${SIZE_PREFIXES[power].toUpperCase()}iB`;
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${unit}`;
}

/** In the largest unit that fits twice, rounded down: `90s`, `5m`, `3d`. */
export function formatDuration(ms: number): string {
  const unit = (["d", "h", "m"] as const).find((name) => ms >= 2 * MS_PER_UNIT[name]) ?? "s";
  return `${Math.floor(Math.max(ms, 0) / MS_PER_UNIT[unit])}${unit}`;
}
