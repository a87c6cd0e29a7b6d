/** Drives the `brood` command as a process. */
import { Buffer } from "node:buffer";
import { spawn } from "node:child_process";
import { expect, onTestFinished, vi } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";

export const BROOD = packageFile("infra/package/brood");

/** Nothing of the developer's own login may reach the command. */
const BARE_ENV = {
  PATH: Deno.env.get("PATH"),
  HOME: Deno.env.get("HOME"),
  XDG_CONFIG_HOME: "/nonexistent",
  TERM: "xterm",
};

export function launch([program, ...args], { env = {}, cwd, input } = {}) {
  const child = spawn(program, args, { env: { ...BARE_ENV, ...env }, cwd });
  const chunks = [];
  let stderr = "";
  child.stdout.on("data", (chunk) => chunks.push(chunk));
  child.stderr.on("data", (chunk) => stderr += chunk);
  child.stdin.on("error", () => {});
  if (input !== undefined) child.stdin.end(input);
  const stdout = () => Buffer.concat(chunks).toString();
  return {
    child,
    // Under Deno, `child.kill` takes any signal for the end of the process.
    signal: (name) => Deno.kill(child.pid, name),
    shows: (pattern) => vi.waitFor(() => expect(stdout()).toMatch(pattern), { timeout: 120_000, interval: 50 }),
    ended: new Promise((resolve, reject) => {
      child.on("error", reject);
      child.on("close", (code) => resolve({ code, stdout: stdout(), stderr, bytes: Buffer.concat(chunks) }));
    }),
  };
}

/** The command with the given environment. `getEnv` is called late, since a server starts in `beforeAll`. */
export function broodWith(getEnv, program = BROOD) {
  const start = (args, options = {}) =>
    launch([program, ...args], { ...options, env: { ...getEnv(), ...options.env } });
  const attempt = (args, options) => start(args, { input: "", ...options }).ended;
  /** Expects success, and returns the output. */
  const brood = async (...args) => {
    const { code, stdout, stderr } = await attempt(args);
    expect(code, `brood ${args.join(" ")}: ${stderr}`).toBe(0);
    return stdout.trimEnd();
  };
  return Object.assign(brood, {
    start,
    attempt,
    json: async (...args) => JSON.parse(await brood(...args)),
    onTerminal(args, env = {}) {
      const terminal = launch(["/usr/bin/python3", packageFile("test/cli/terminal.py"), program, ...args], {
        env: { ...getEnv(), ...env },
      });
      onTestFinished(() => void terminal.child.kill());
      return {
        ...terminal,
        type: (keys) => terminal.child.stdin.write(keys),
        resize: () => terminal.signal("SIGUSR1"),
      };
    },
  });
}
