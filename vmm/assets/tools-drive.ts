/** The tools drive is two layers: a large one that seldom changes, and a small one with Brood's own code. */
import * as esbuild from "esbuild";
import { basename, dirname } from "node:path";
import { TOOLS_MOUNT } from "../../envd/wire.ts";
import { sha256 } from "../sys/bytes.ts";
import { packageFile } from "../sys/package-files.ts";
import { run } from "../sys/run.ts";
import { type Artifact } from "./cache.ts";
import { layerIn, makeExt4, storeAsLayer, storeChangesAsLayer } from "./disk.ts";

export const TOOLS_DISK_BYTES = 192 * 2 ** 20;

/** The kernel runs this to load a module. The image may have no modprobe, and never has our kernel's modules. */
const MODPROBE = `#!${TOOLS_MOUNT}/bin/busybox sh
exec ${TOOLS_MOUNT}/bin/busybox chroot ${TOOLS_MOUNT} /bin/busybox modprobe "$@"
`;

/** Files for the drive: path and content. */
export type GuestCode = Record<string, string>;

/** Deno, its libraries, busybox, the kernel's modules and `copyPrograms`, as a layer and as the image `disk.raw`. */
export function toolsRuntime(kernelDir: string, programsDir: string): Artifact {
  const kernelVersion = Deno.readTextFileSync(`${kernelDir}/version`);
  return {
    name: "tools-runtime",
    description: `the guests' tools drive, with Deno ${Deno.version.deno}`,
    inputs: [basename(kernelDir), basename(programsDir), kernelVersion, Deno.version.deno, MODPROBE, TOOLS_DISK_BYTES],
    async build({ outDir, scratchDir }) {
      await run(["cp", "-R", `${kernelDir}/bin`, `${kernelDir}/lib`, `${programsDir}/.`, scratchDir]);
      await Deno.copyFile(Deno.execPath(), `${scratchDir}/bin/deno`);
      await Deno.writeTextFile(`${scratchDir}/bin/modprobe`, MODPROBE, { mode: 0o755 });
      await run(["chmod", "-R", "a+rX", scratchDir]);
      await makeExt4(`${outDir}/disk.raw`, scratchDir, TOOLS_DISK_BYTES, "read-only");
      await storeAsLayer(`${outDir}/disk.raw`, outDir);
    },
  };
}

/** The layer that adds `code` to a `toolsRuntime`. Needs no network. */
export async function toolsCode(runtimeDir: string, code: GuestCode): Promise<Artifact> {
  return {
    name: "tools-code",
    description: "the layer that holds envd",
    inputs: [basename(await layerIn(runtimeDir)), sha256(JSON.stringify(code))],
    async build({ outDir, scratchDir }) {
      await run(["cp", "--sparse=always", `${runtimeDir}/disk.raw`, scratchDir]);
      for (const [path, content] of Object.entries(code)) await addExecutable(scratchDir, path, content);
      await storeChangesAsLayer(`${runtimeDir}/disk.raw`, `${scratchDir}/disk.raw`, outDir);
    },
  };
}

/** Writes a file into `disk.raw` in `dir`, with no need to mount it. */
async function addExecutable(dir: string, path: string, content: string): Promise<void> {
  await Deno.writeTextFile(`${dir}/file`, content);
  await Deno.chmod(`${dir}/file`, 0o755);
  const debugfs = (input: string) => run(["debugfs", "-w", "-f", "-", "disk.raw"], { cwd: dir, input });
  const [parent, name] = [dirname(path), basename(path)];
  // debugfs exits with 0 even when it fails, so only its output tells.
  if (!(await debugfs(`stat ${parent}`)).includes("Type: directory")) await debugfs(`mkdir ${parent}`);
  const output = await debugfs(`cd ${parent}\nwrite file ${name}\ncat ${name}`);
  if (!output.includes(content)) throw new Error(`debugfs did not write ${path}`);
}

/** Bundled at each start, as that is quick and the only exact way to know whether anything changed. */
export async function guestCode(): Promise<GuestCode> {
  const read = (path: string) => Deno.readTextFile(packageFile(path));
  try {
    return {
      "init": await read("envd/init"),
      "systemd": await read("envd/systemd"),
      "await-units": await read("envd/await-units"),
      "envd.js": await bundle("envd/main.ts"),
      "code-interpreter/server.js": await bundle("envd/code-interpreter/main.ts"),
      "code-interpreter/start": await read("envd/code-interpreter/start"),
      "code-interpreter/node-kernel.mjs": await bundle("envd/code-interpreter/node/main.ts"),
      "code-interpreter/kernel.sh": await read("envd/code-interpreter/kernel.sh"),
      "code-interpreter/brood_fonts.py": await read("envd/code-interpreter/brood_fonts.py"),
      "code-interpreter/brood_values.py": await read("envd/code-interpreter/brood_values.py"),
      "code-interpreter/kernel.py": await read("envd/code-interpreter/kernel.py"),
      "code-interpreter/brood_charts.py": await read("envd/code-interpreter/brood_charts.py"),
    };
  } finally {
    await esbuild.stop();
  }
}

async function bundle(entryPath: string): Promise<string> {
  const { outputFiles } = await esbuild.build({
    entryPoints: [packageFile(entryPath)],
    bundle: true,
    format: "esm",
    platform: "node",
    minify: true,
    write: false,
    logLevel: "silent",
  });
  return outputFiles[0].text;
}
