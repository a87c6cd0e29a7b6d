import { ShellLex } from "@e2b/dockerfile-utils";
import type { GuestDefaults } from "../../vmm/index.ts";
import { messageOf, VmmError } from "../../vmm/sys/errors.ts";

const DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** The kernel takes no longer variable. */
const MAX_EXPANDED_LENGTH = 128 * 1024;
/** No variable holds it, so as the lexer's escape it leaves backslashes as they are. */
const ESCAPE = "\0";

const PATTERN_START = /\$\{[^${}:#%/+?-]*[#%/]/g;
/** The lexer matches by backtracking, on the API's thread. These patterns take it linear time. */
const CHEAP_PATTERN = /^(?:[#%][^$*{}\\'"]{0,64}\*?[^$*{}\\'"]{0,64}|\/[^$*{}\\'"]{0,64})\}/;

/** For a step's argument, whose quotes the SDK has removed. `\$`, and a `$` before no name, are dollar signs. */
export function expandVariables(text: string, defaults: GuestDefaults): string {
  if (!text.includes("$")) return text;
  const [user] = defaults.user.split(":");
  const home = user === "root" || user === "0" ? "/root" : `/home/${user}`;
  const variables = { PATH: DEFAULT_PATH, HOME: home, USER: user, ...defaults.env };
  const escaped = text.replace(/\\\$|\$(?![A-Za-z_{])/g, `${ESCAPE}$$`);
  return expandWord(escaped, variables, ESCAPE, { skipProcessQuotes: true });
}

/** Reads a word of a Dockerfile as BuildKit does, or fails. It never runs a command. */
export function expandWord(
  word: string,
  variables: Record<string, string>,
  escape: string,
  options: { skipProcessQuotes?: boolean } = {},
): string {
  const refusal = (why: string): VmmError => new VmmError("invalid", `Cannot expand a variable: ${why}`);
  for (const { 0: start, index } of word.matchAll(PATTERN_START)) {
    if (CHEAP_PATTERN.test(word.slice(index + start.length - 1))) continue;
    throw refusal("a pattern is up to 64 plain characters, which after # or % may include one *");
  }

  let length = word.length;
  const grow = (by: number): void => {
    if ((length += by) > MAX_EXPANDED_LENGTH) throw new Error(`it expands to over ${MAX_EXPANDED_LENGTH} characters`);
  };
  const env = new class extends Map<string, string> {
    override get(name: string): string | undefined {
      grow(super.get(name)?.length ?? 0);
      return super.get(name);
    }
  }(Object.entries(variables));
  try {
    const expanded = new ShellLex(escape, { ...options, env, skipUnsetEnv: false }).processWord(word);
    grow(expanded.length - length);
    return expanded;
  } catch (error) {
    // The lexer quotes the word, which may be a secret.
    throw refusal(messageOf(error).replace(`failed to process ${JSON.stringify(word)}: `, "").slice(0, 200));
  }
}
