import process from "node:process";
import { defineConfig } from "vitest/config";

/** Each file that starts a server takes minutes under emulation, so all but one run only when named. */
const USUAL = ["host", "ublk", "firecracker-driver", "sandboxes"].map((name) => `test/lab/${name}.test.ts`);
const namesFiles = process.argv.some((word) => word.startsWith("test/") && !word.endsWith(".config.ts"));

// Tests that need KVM or ublk. `npm run test:lab` runs them, on an emulated host if this one lacks either.
// It runs any other test there too, given its path; `test/lab` stands for all in this directory.
export default defineConfig({
  test: {
    root: new URL("../..", import.meta.url).pathname,
    include: namesFiles ? ["test/**/*.test.ts"] : USUAL,
    pool: "forks",
    maxWorkers: 1,
    // Under emulation a process takes long to start, so all files share one.
    isolate: false,
    reporters: ["verbose"],
    disableConsoleIntercept: true,
    testTimeout: 900_000,
    hookTimeout: 900_000,
    teardownTimeout: 60_000,
  },
});
