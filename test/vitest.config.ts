import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** Lab tests, which need KVM and ublk, have a configuration of their own. */
const SUITES = {
  // A file is named so if it needs no VM, no root and nothing from `npm run setup`.
  unit: { include: ["test/**/*.unit.test.ts"], exclude: [] },
  test: { include: ["test/**/*.test.ts"], exclude: ["test/lab/**", "test/soak/**"] },
  soak: { include: ["test/soak/**/*.test.ts"], exclude: [] },
};

const LONGEST = /\/test\/(cluster\/nodes|lifecycle\/(crash|sleep)|builds\/protocol|console\/.*)\.test/;

/** The longest files first and unit tests last, so that the workers end together. */
class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => LONGEST.test(moduleId) ? 0 : moduleId.endsWith(".unit.test.ts") ? 2 : 1;
    return (await super.sort(files)).toSorted((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    root: new URL("..", import.meta.url).pathname,
    ...SUITES[mode],
    sequence: { sequencer: LongestFirst },
    // The only pool that works under Deno.
    pool: "forks",
    // Tests spend much of their time waiting, so two cores take more than two.
    maxWorkers: { unit: 4, test: 3, soak: 2 }[mode],
    // Generous, since an emulated guest on a busy host is slow. Speed is the benchmark's subject.
    testTimeout: 180_000,
    hookTimeout: 300_000,
  },
}));
