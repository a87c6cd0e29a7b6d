import type { GuestDefaults } from "../../vmm/index.ts";
import { VmmError } from "../../vmm/sys/errors.ts";

const DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const REFERENCE = /\\\$|\$([A-Za-z_]\w*)|\$\{([A-Za-z_]\w*)(?::([-+])([^}]*))?\}/g;
/** The kernel takes no longer variable. */
const MAX_EXPANDED_LENGTH = 128 * 1024;

/** Replaces `$A`, `${A}`, `${A:-default}` and `${A:+alternative}`, as a Dockerfile does. It never runs a command. */
export function expandVariables(text: string, defaults: GuestDefaults): string {
  const [user] = defaults.user.split(":");
  const home = user === "root" || user === "0" ? "/root" : `/home/${user}`;
  const variables = new Map(Object.entries({ PATH: DEFAULT_PATH, HOME: home, USER: user, ...defaults.env }));
  let length = text.length;
  const expand = (text: string): string =>
    text.replace(REFERENCE, (match, bare?: string, braced?: string, operator?: string, word?: string) => {
      if (match === "\\$") return "$";
      const value = variables.get(bare ?? braced!) ?? "";
      if ((length += value.length) > MAX_EXPANDED_LENGTH) {
        throw new VmmError("invalid", `A value expands to more than ${MAX_EXPANDED_LENGTH} characters`);
      }
      if (operator === "-") return value || expand(word!);
      return operator === "+" ? value && expand(word!) : value;
    });
  return expand(text);
}
