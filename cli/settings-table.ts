/** Renews the table in docs/settings.md. `npm run generate` runs it. */
import { packageFile } from "../vmm/sys/package-files.ts";
import { settingNames } from "./read-settings.ts";
import { type Setting, SETTINGS } from "./settings.ts";

export function withSettingsTable(page: string): string {
  const defaults = new Map(Object.values<Setting>(SETTINGS).map((setting) => [setting.name, setting.default]));
  const rows = [...settingNames()].map(([name, help]) => {
    const value = defaults.get(name);
    return `| \`${name}\` | ${value ? `\`${value}\`` : ""} | ${help} |\n`;
  });
  return page.replace(/(?<=^\| Variable .*\n\|---.*\n)(\|.*\n)*/m, () => rows.join(""));
}

if (import.meta.main) {
  const path = packageFile("docs/settings.md");
  await Deno.writeTextFile(path, withSettingsTable(await Deno.readTextFile(path)));
}
