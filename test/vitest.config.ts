import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    root: new URL("..", import.meta.url).pathname,
    include: ["test/**/*.test.ts"],
    // Lab tests need KVM and ublk: `npm run test:lab` runs them.
    exclude: ["test/lab/**"],
    // The only pool that works under Deno.
    pool: "forks",
    maxWorkers: 2,
    // Generous, since an emulated guest on a busy host is slow. Speed is the benchmark's subject.
    testTimeout: 180_000,
    hookTimeout: 300_000,
  },
});
