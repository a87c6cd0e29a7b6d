/** Edits the service's environment file, in the syntax that systemd and Brood both read. */
import { readSettings } from "../../cli/read-settings.ts";
import type { Settings } from "../../cli/settings.ts";
import { parseEnvFile } from "../../cli/text-files.ts";

export const NEW_SETTINGS_FILE = "# Brood's settings. After a change, deploy again or run: systemctl reload brood\n";

export function checkSettings(settings: Record<string, string>): Record<string, string> {
  for (const [name, value] of Object.entries(settings)) {
    if (!/^[A-Za-z_]\w*$/.test(name)) throw new Error(`${JSON.stringify(name)} cannot be a setting's name`);
    if (/\p{Cc}/u.test(value)) throw new Error(`The value of ${name} has a line break or another control character`);
  }
  return settings;
}

/** Sets each setting in place, or removes it if its value is empty. Other lines stay as the operator wrote them. */
export function withSettings(text: string, settings: Record<string, string>): string {
  let lines = text.replace(/\n$/, "").split("\n");
  for (const [name, value] of Object.entries(checkSettings(settings))) {
    const isOld = (line: string) => new RegExp(`^\\s*${name}\\s*=`).test(line);
    const at = lines.some(isOld) ? lines.findIndex(isOld) : lines.length;
    lines = lines.filter((line) => !isOld(line));
    if (value !== "") lines.splice(at, 0, `${name}="${value.replace(/["\\]/g, "\\$&")}"`);
  }
  return `${lines.join("\n")}\n`;
}

/** Reads the text as the server will, so that a mistake is found before the service is touched. */
export function parseSettings(text: string, warn: (message: string) => void = () => {}): Promise<Settings> {
  return readSettings({ env: parseEnvFile(text, "brood.env"), warn });
}
