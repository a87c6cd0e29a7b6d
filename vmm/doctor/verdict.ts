/** With a warning Brood runs, but not in production form. With a failure it does not run. */
export type Verdict = { status: "ok"; detail: string } | { status: "warn" | "fail"; detail: string; remedy: string };

export const ok = (detail: string): Verdict => ({ status: "ok", detail });
export const warn = (detail: string, remedy: string): Verdict => ({ status: "warn", detail, remedy });
export const fail = (detail: string, remedy: string): Verdict => ({ status: "fail", detail, remedy });
