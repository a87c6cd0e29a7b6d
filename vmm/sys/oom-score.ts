/** When the host runs out of memory, the kernel ends the process with the highest score. Children inherit it. */
const SCORES = { protected: -900, ordinary: 0 };

export function setOomScore(score: keyof typeof SCORES): void {
  try {
    Deno.writeTextFileSync("/proc/self/oom_score_adj", String(SCORES[score]));
  } catch {
    // Some containers may not lower it.
  }
}
