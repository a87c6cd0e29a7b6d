/** What each kind of step means. */
import { posix } from "node:path";
import type { GuestDefaults } from "../../vmm/index.ts";
import { invalid } from "../errors.ts";
import { addUser, copyUpload, makeWorkdir } from "./guest-scripts.ts";
import { expandVariables } from "./variables.ts";

export type StepRequest = Partial<Pick<Step, "args" | "filesHash">> & { type: string; force?: boolean | null };

export interface Step {
  type: keyof typeof KINDS;
  args: string[];
  filesHash?: string;
  /** Ignore the cache from here on. */
  force: boolean;
}

/** Work in the guest. With the disk that it starts from, it is all that decides the result, so it is the cache's key. */
export interface Action extends Partial<GuestDefaults> {
  /** A shell command, or a program and its arguments. */
  command: string | string[];
  /** The upload to put at `UPLOAD_PATH` first. */
  filesHash?: string;
}

export interface Effect {
  defaults?: Partial<GuestDefaults>;
  action?: Action;
}

const MAX_ENV_BYTES = 256 * 1024;
const NAME_OR_ID = /^[A-Za-z0-9_][\w.-]{0,31}$/;

const KINDS = {
  RUN: {
    usage: "a command and perhaps a user",
    accepts: ({ args }: Step): boolean => args.length <= 2 && !!args[0],
    effect: ({ args: [command, user] }: Step, now: GuestDefaults): Effect => ({
      action: { command, user: user || now.user, workdir: now.workdir, env: now.env },
    }),
  },
  COPY: {
    usage: "a source, a destination, perhaps an owner and an octal mode, and a filesHash",
    accepts: ({ args, filesHash }: Step): boolean =>
      !!(filesHash && args[0] && args[1]) && args.length <= 4 && /^[0-7]{0,5}$/.test(args[3] ?? ""),
    effect({ args: [source, target, owner = "", mode = ""], filesHash }: Step, now: GuestDefaults): Effect {
      const inUpload = posix.resolve("/", source);
      // Of a pattern, what it matched is copied from the last directory before the first wildcard.
      const base = inUpload.replace(/[^/]*[*?[{].*$/s, "");
      const [to, ownedBy] = [target, owner].map((text) => expandVariables(text, now));
      const command = copyUpload(inUpload.slice(1), base.slice(1), to, now.workdir ?? "", now.user, ownedBy, mode);
      return { action: { command, filesHash } };
    },
  },
  ENV: {
    usage: "pairs of a name and a value",
    accepts: ({ args }: Step): boolean =>
      args.length % 2 === 0 && args.every((text, at) => at % 2 === 1 || /^[^=]+$/.test(text)),
    effect({ args }: Step, now: GuestDefaults): Effect {
      const added: [string, string][] = [];
      let addedBytes = 0;
      for (let at = 0; at < args.length && addedBytes <= MAX_ENV_BYTES; at += 2) {
        added.push([args[at], expandVariables(args[at + 1], now)]);
        addedBytes += added.at(-1)![1].length;
      }
      const env = { ...now.env, ...Object.fromEntries(added) };
      if (Math.max(addedBytes, JSON.stringify(env).length) <= MAX_ENV_BYTES) return { defaults: { env } };
      throw invalid(`A template's variables may take ${MAX_ENV_BYTES} bytes in all`);
    },
  },
  WORKDIR: {
    usage: "a path",
    accepts: ({ args }: Step): boolean => args.length === 1 && !!args[0],
    effect({ args: [path] }: Step, now: GuestDefaults): Effect {
      const workdir = posix.resolve("/", now.workdir ?? "", expandVariables(path, now));
      const action = workdir === "/" ? undefined : { command: makeWorkdir(workdir, now.user) };
      return { defaults: { workdir }, action };
    },
  },
  USER: {
    usage: "a user",
    accepts: ({ args }: Step): boolean => args.length === 1,
    effect({ args }: Step, now: GuestDefaults): Effect {
      const user = expandVariables(args[0], now);
      const parts = user.split(":");
      if (parts.length > 2 || !parts.every((part) => NAME_OR_ID.test(part))) {
        throw invalid(`${JSON.stringify(user.slice(0, 100))} is not of the form user or user:group`);
      }
      const needsNoRow = /^(root|\d+)$/.test(parts[0]);
      return { defaults: { user }, action: needsNoRow ? undefined : { command: addUser(parts[0]) } };
    },
  },
};

/** Refuses a malformed step before anything is built. */
export function parseSteps(steps: readonly StepRequest[]): Step[] {
  return steps.map(asE2bStep).map(({ type, args = [], filesHash, force }, at) => {
    const step = { type: type.toUpperCase() as Step["type"], args, filesHash, force: !!force };
    if (!Object.hasOwn(KINDS, step.type)) {
      throw invalid(`Step ${at + 1} has the type ${JSON.stringify(type)}: use ${Object.keys(KINDS).join(", ")}`);
    }
    const { accepts, usage } = KINDS[step.type];
    if (!accepts(step)) throw invalid(`Step ${at + 1} is malformed: ${step.type} takes ${usage}`);
    return step;
  });
}

/** AgentENV's clients send ARG, with a name and perhaps a value, where E2B's send ENV. */
function asE2bStep(step: StepRequest): StepRequest {
  const { type, args = [] } = step;
  return type.toUpperCase() === "ARG" ? { ...step, type: "ENV", args: args.length === 1 ? [args[0], ""] : args } : step;
}

export function effectOf(step: Step, defaults: GuestDefaults): Effect {
  return KINDS[step.type].effect(step, defaults);
}

/** For the log. The values of variables may be secrets. */
export function titleOf({ type, args }: Step): string {
  const shown = type === "ENV" ? args.filter((_text, at) => at % 2 === 0) : args.slice(0, type === "RUN" ? 1 : 2);
  return `${type} ${shown.join(" ")}`;
}
