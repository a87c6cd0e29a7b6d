import { CHECKS } from "./checks.ts";
import { type DoctorOptions, gatherFacts, type HostFacts } from "./facts.ts";
import type { Verdict } from "./verdict.ts";

export type Finding = Verdict & { check: keyof typeof CHECKS };

/** Says how fit this host is to run Brood. */
export async function runChecks(options: DoctorOptions): Promise<Finding[]> {
  return judge(await gatherFacts(options));
}

export function judge(facts: HostFacts): Finding[] {
  return (Object.keys(CHECKS) as Finding["check"][]).map((check) => ({ check, ...CHECKS[check](facts) }));
}

/** A line for each finding, with its remedy beneath it. */
export function formatFindings(findings: readonly Finding[]): string {
  return findings.map((finding) => {
    const label = `${finding.status.padEnd(4)}  ${finding.check.padEnd(11)}  `;
    return label + finding.detail + (finding.status === "ok" ? "" : `\n${" ".repeat(label.length)}${finding.remedy}`);
  }).join("\n");
}
