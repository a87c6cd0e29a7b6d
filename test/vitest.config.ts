import { defineConfig } from "vitest/config";

export default defineConfig(({ mode }) => ({
  test: {
    root: new URL("..", import.meta.url).pathname,
    // Lab tests need KVM and ublk, and soak tests take long. Each kind has a command of its own.
    include: [mode === "soak" ? "test/soak/**/*.test.ts" : "test/**/*.test.ts"],
    exclude: mode === "soak" ? [] : ["test/lab/**", "test/soak/**"],
    // The only pool that works under Deno.
    pool: "forks",
    maxWorkers: 2,
    // Generous, since an emulated guest on a busy host is slow. Speed is the benchmark's subject.
    testTimeout: 180_000,
    hookTimeout: 300_000,
  },
}));
