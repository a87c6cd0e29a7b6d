/** Gathers the settings, once, from flags, the environment and an env file, in that order of precedence. */
import { distance as editsBetween } from "fastest-levenshtein";
import { messageOf } from "../vmm/sys/errors.ts";
import { CliError } from "./errors.ts";
import { type Setting, SETTINGS, type Settings } from "./settings.ts";
import { parseKeyFile, readEnvFile, readTextFile } from "./text-files.ts";

type Variables = Record<string, string | undefined>;

export interface SettingSources {
  /** By the name of the variable that each flag stands for. */
  flags?: Variables;
  env: Variables;
  warn(message: string): void;
}

export const ENV_FILE = "BROOD_ENV_FILE";

/** For Brood's own tests, and what Kubernetes sets for a Service called `brood`. */
const NOT_SETTINGS = /^BROOD_(TEST_|LAB_|SERVICE_|PORT_\d)/;
const MAX_TYPO_EDITS = 2;

/** Each variable that the server reads, with its description. */
export function settingNames(): Map<string, string> {
  const names = new Map([[ENV_FILE, "A file of `NAME=value` lines with further settings"]]);
  for (const { name, help, isSecret } of Object.values<Setting>(SETTINGS)) {
    names.set(name, help);
    if (isSecret) names.set(`${name}_FILE`, `A file that holds \`${name}\``);
  }
  return names;
}

export function flagFor(name: string): string {
  return `--${name.replace(/^BROOD_/, "").replaceAll("_", "-").toLowerCase()}`;
}

/** Reports every fault at once. */
export async function readSettings({ flags = {}, env, warn }: SettingSources): Promise<Settings> {
  const envFile = flags[ENV_FILE] ?? env[ENV_FILE]?.trim();
  const fromFile = envFile ? await readEnvFile(envFile) : {};
  const faults = [...findTypos(env, "", warn), ...findTypos(fromFile, ` in ${envFile}`, warn)];
  const sources = [
    { variables: flags, describe: flagFor },
    { variables: env, describe: (name: string) => name },
    { variables: fromFile, describe: (name: string) => `${name} in ${envFile}` },
  ];

  const settings: Record<string, unknown> = {};
  for (const [key, setting] of Object.entries<Setting>(SETTINGS)) {
    const names = setting.isSecret ? [setting.name, `${setting.name}_FILE`] : [setting.name];
    const [given] = sources.flatMap(({ variables, describe }) =>
      names.map((name) => ({ name, text: cleaned(variables[name]), origin: describe(name) }))
    ).filter(({ text }) => text !== "");
    try {
      const isInFile = given && given.name !== setting.name;
      const text = isInFile ? parseKeyFile(await readTextFile(given.text), given.text) : given?.text ?? setting.default;
      settings[key] = text === undefined ? undefined : setting.parse(text);
    } catch (error) {
      faults.push(`${given.origin}: ${messageOf(error)}`);
    }
  }
  if (faults.length > 0) throw new CliError(faults.join("\n"), "`brood serve --help` lists the settings.");
  return settings as Settings;
}

/** Docker's `--env-file` passes on the quotes and the carriage return that a shell would have removed. */
function cleaned(text = ""): string {
  return text.trim().replace(/^(["'])(.*)\1$/s, "$2");
}

/**
 * A name close to a setting's is a fault. Any other unknown one only draws a warning, since it may belong to a later
 * release, and going back to this one must work.
 */
function* findTypos(variables: Variables, place: string, warn: (message: string) => void): Generator<string> {
  const known = [...settingNames().keys()];
  for (const [name, value] of Object.entries(variables)) {
    if (known.includes(name) || NOT_SETTINGS.test(name) || value?.startsWith("tcp://")) continue;
    // The rest of the environment belongs to other programs, but an env file is all ours.
    if (!place && !/^BROOD/i.test(name) && editsBetween(name.split("_")[0], "BROOD") > 1) continue;
    const editsTo = (candidate: string) => editsBetween(withoutPrefix(name), withoutPrefix(candidate));
    const closest = known.reduce((best, candidate) => editsTo(candidate) < editsTo(best) ? candidate : best);
    if (editsTo(closest) <= MAX_TYPO_EDITS) yield `${name}${place} is not a setting. Did you mean ${closest}?`;
    else if (place || /^BROOD/i.test(name)) warn(`${name}${place} is not a setting, and has no effect.`);
  }
}

function withoutPrefix(name: string): string {
  const [first, ...rest] = name.toUpperCase().split("_");
  return editsBetween(first, "BROOD") <= 1 ? rest.join("_") : name.toUpperCase();
}
