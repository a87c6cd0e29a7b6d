/** `brood volume`. */
import { type Command, Option } from "commander";
import { unwrap } from "../../openapi/client.ts";
import { mebibytes } from "../arguments.ts";
import { CliError } from "../errors.ts";
import { forEachName } from "../failure.ts";
import { ago, examples, jsonOption, printList, printResult, withListOptions } from "../output.ts";
import { withProgress } from "../progress.ts";
import { openSession } from "../session.ts";
import { formatSize, MIB } from "../units.ts";
import { download, openVolume, upload } from "../volume-files.ts";

interface CreateOptions {
  size?: number;
  mode?: "shared" | "exclusive" | "ro";
  image?: string;
  from?: string;
}

const EXAMPLES = [
  "brood volume create data --size 50GiB && brood volume cp ./corpus data:",
  "brood start -v data:/mnt/data:ro",
  "brood volume create work --mode exclusive --image ghcr.io/me/repo",
];

export function addVolumeCommands(program: Command): void {
  const volume = program.command("volume")
    .description("manage volumes, which keep data outside any one sandbox")
    .addHelpText("after", examples(...EXAMPLES));

  volume.command("create")
    .description("make a shared directory or, with --mode, --image or --from, a drive")
    .argument("<name>")
    .option("--size <size>", "the most that it can hold, such as 50GiB", mebibytes)
    .addOption(new Option("--mode <mode>", "who may mount it at once").choices(["shared", "exclusive", "ro"]))
    .option("--image <image>", "fill the drive from an OCI image")
    .option("--from <volume>", "clone that drive")
    .addOption(jsonOption())
    .action(async (name: string, { size, mode, image, from: fromVolume }: CreateOptions, command: Command) => {
      const isShared = mode === "shared" || !(mode || image || fromVolume);
      if (isShared && (image || fromVolume)) throw new CliError("A shared volume starts empty");
      const body = isShared
        ? { name, limitMB: size }
        : { name, sizeMB: size, mode: mode ?? "exclusive", image, fromVolume };
      const { api } = await openSession(command);
      printResult(command, await withProgress(`Making ${name}`, unwrap(api.POST("/volumes", { body }))), name);
    });

  withListOptions(volume.command("ls"))
    .description("list volumes, or a directory in a shared one")
    .argument("[volume:path]")
    .action(async (place: string | undefined, _options: unknown, command: Command) => {
      const session = await openSession(command);
      if (place === undefined) {
        return printList(command, await unwrap(session.api.GET("/volumes")), {
          NAME: ({ name }) => name,
          MODE: ({ mode }) => mode,
          SIZE: ({ sizeMB }) => formatSize(sizeMB * MIB),
          CREATED: ({ createdAt }) => ago(createdAt),
        });
      }
      const [name, path] = inVolume(place) ?? [place, "/"];
      printList(command, await (await openVolume(session, name)).list(path), {
        NAME: ({ name, type, target }) => type === "directory" ? `${name}/` : target ? `${name} -> ${target}` : name,
        MODE: ({ mode }) => mode.toString(8),
        OWNER: ({ uid, gid }) => `${uid}:${gid}`,
        SIZE: ({ size }) => formatSize(size),
        CHANGED: ({ mtime }) => ago(mtime),
      });
    });

  volume.command("cp")
    .description("copy a file or a directory to or from a shared volume, as cp -r does")
    .argument("<source>", "a local path, or VOLUME:PATH")
    .argument("<destination>", "the other of the two")
    .action(async (source: string, destination: string, _options: unknown, command: Command) => {
      const [from, to] = [source, destination].map(inVolume);
      if (!from === !to) throw new CliError("Exactly one of the two paths must be VOLUME:PATH");
      const [name, path] = (from ?? to)!;
      const files = await openVolume(await openSession(command), name);
      await (from ? download(files, path, destination) : upload(files, source, path));
    });

  volume.command("rm")
    .description("delete volumes or, given VOLUME:PATH, that path in a shared one")
    .argument("<volume...>")
    .action(async (names: string[], _options: unknown, command: Command) => {
      const session = await openSession(command);
      await forEachName(names, async (volumeID) => {
        const [name, path] = inVolume(volumeID) ?? [];
        if (name) await (await openVolume(session, name)).remove(path!);
        else await unwrap(session.api.DELETE("/volumes/{volumeID}", { params: { path: { volumeID } } }));
      });
    });
}

function inVolume(text: string): [name: string, path: string] | undefined {
  const [, name, path] = /^([\w-]+):(.*)$/s.exec(text) ?? [];
  return name ? [name, `/${path}`] : undefined;
}
