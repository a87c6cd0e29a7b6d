import process from "node:process";
import { defineConfig } from "vitest/config";

// Tests that need KVM or ublk. `npm run test:lab` runs them, on an emulated host if this one lacks either.
export default defineConfig({
  test: {
    root: new URL("../..", import.meta.url).pathname,
    // Any other test can be run there too, by naming it.
    include: process.argv.some((word) => /^test\/(?!lab\b)/.test(word))
      ? ["test/**/*.test.ts"]
      : ["test/lab/*.test.ts"],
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
