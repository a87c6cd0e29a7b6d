/** Turns what a client asked to run into a file, arguments, an environment and a directory. */
import { posix } from "node:path";
import { Refusal } from "../errors.ts";
import type { Caller } from "../identity.ts";
import { cString } from "../sys/bytes.ts";
import { exists } from "../sys/kernel-file.ts";
import { libc } from "../sys/libc.ts";
import { TOOLS_MOUNT } from "../wire.ts";
import type { Program } from "./spawn.ts";

const DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** What the SDKs run everything with. */
const BASH = "/bin/bash";
/** Written by init. It puts back the PATH that /etc/profile has just reset, and removes BROOD_PATH. */
const PATH_KEEPER = "/etc/profile.d/00-brood-path.sh";
const X_OK = 1;

export interface ProgramRequest {
  cmd: string;
  args: string[];
  envs: Record<string, string>;
  cwd?: string;
}

export function programFor(request: ProgramRequest, caller: Caller, sandboxEnv: Record<string, string>): Program {
  const { user } = caller;
  const chosen = { ...sandboxEnv, ...request.envs };
  const env: Record<string, string> = {
    PATH: DEFAULT_PATH,
    HOME: user.home,
    USER: user.name,
    LOGNAME: user.name,
    SHELL: user.shell,
    LANG: "C.UTF-8",
    ...chosen,
  };
  checkText(request, env);
  if ("PATH" in chosen && request.args.includes("-l") && request.cmd.endsWith("sh") && exists(PATH_KEEPER)) {
    env.BROOD_PATH = chosen.PATH;
  }
  const cwd = directoryFor(request.cwd, caller);
  const [path, name] = locate(request.cmd, env.PATH, cwd);
  return { path, argv: [name, ...request.args], env, cwd, user };
}

function checkText({ cmd, args }: ProgramRequest, env: Record<string, string>): void {
  if (cmd === "") throw new Refusal("invalid_argument", "the command is empty");
  if ([cmd, ...args].some((text) => text.includes("\0"))) {
    throw new Refusal("invalid_argument", "a command cannot hold a NUL character");
  }
  for (const name in env) {
    if (name === "" || name.includes("=") || name.includes("\0") || env[name].includes("\0")) {
      throw new Refusal("invalid_argument", `invalid environment variable '${name}'`);
    }
  }
}

function directoryFor(requested: string | undefined, caller: Caller): string {
  const path = caller.resolve(requested ?? "");
  // The slash makes anything but a directory fail.
  if (exists(`${path}/`)) return path;
  // Users such as `nobody` have a home in name only.
  if (!requested && !caller.workdir) return "/";
  throw new Refusal("invalid_argument", `cwd '${path}' does not exist`);
}

export function isExecutable(path: string): boolean {
  return libc().access(cString(path), X_OK) === 0 && !exists(`${path}/`);
}

function findInPath(name: string, searchPath: string, cwd: string): string | undefined {
  return searchPath.split(":").map((directory) => posix.resolve(cwd, directory, name)).find(isExecutable);
}

/** The file to execute, and its `argv[0]`. */
function locate(cmd: string, searchPath: string, cwd: string): [string, string] {
  const path = cmd.includes("/") ? posix.resolve(cwd, cmd) : findInPath(cmd, searchPath, cwd);
  if (path && exists(path)) return [path, cmd];
  if (cmd !== BASH && cmd !== "/bin/sh") throw new Refusal("invalid_argument", `no such command: '${cmd}'`);
  const shell = findInPath("bash", searchPath, cwd) ?? findInPath("sh", `/bin:${searchPath}`, cwd);
  return shell ? [shell, shell] : [`${TOOLS_MOUNT}/bin/busybox`, "sh"];
}
