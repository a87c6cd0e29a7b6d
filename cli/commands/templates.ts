/** `brood template`. */
import type { Command } from "commander";
import { unwrap } from "../../openapi/client.ts";
import { forEachName } from "../failure.ts";
import { ago, examples, jsonOption, printList, printResult, withListOptions } from "../output.ts";
import { withProgress } from "../progress.ts";
import { readRegistryLogin, type RegistryLoginOptions, withRegistryLoginOptions } from "../secrets.ts";
import { listTemplates, openSession } from "../session.ts";
import { formatSize, MIB } from "../units.ts";

export function addTemplateCommands(program: Command): void {
  const template = program.command("template")
    .description("list, delete and publish templates")
    .addHelpText("after", examples("brood template ls", "brood template push my-app registry.example/my-app:v1"));

  withListOptions(template.command("ls"))
    .description("list templates")
    .action(async (_options: unknown, command: Command) => {
      printList(command, await listTemplates(await openSession(command)), {
        NAME: ({ names }) => names.join(" ") || undefined,
        ID: ({ templateID }) => templateID,
        STATUS: ({ buildStatus }) => buildStatus,
        CPUS: ({ cpuCount }) => cpuCount,
        MEMORY: ({ memoryMB }) => formatSize(memoryMB * MIB),
        DISK: ({ diskSizeMB }) => formatSize(diskSizeMB * MIB),
        UPDATED: ({ updatedAt }) => ago(updatedAt),
      });
    });

  template.command("rm")
    .description("delete templates; sandboxes that started from them stay")
    .argument("<template...>")
    .action(async (names: string[], _options: unknown, command: Command) => {
      const { api } = await openSession(command);
      const drop = (templateID: string) => api.DELETE("/templates/{templateID}", { params: { path: { templateID } } });
      await forEachName(names, (name) => unwrap(drop(name)));
    });

  withRegistryLoginOptions(template.command("push"))
    .description("publish a template's disk as an overlaybd image, which starts without being downloaded")
    .argument("<template>")
    .argument("<image>", "such as registry.example/name:tag")
    .addOption(jsonOption())
    .action(async (templateID: string, image: string, options: RegistryLoginOptions, command: Command) => {
      const { api } = await openSession(command);
      const body = { image, ...await readRegistryLogin(options) };
      const call = api.POST("/templates/{templateID}/push", { params: { path: { templateID } }, body });
      const pushed = await withProgress(`Pushing ${image}`, unwrap(call));
      printResult(command, pushed, `${pushed.image}@${pushed.digest}`);
    });
}
