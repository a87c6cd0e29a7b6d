/** The tools drive is two layers: a large one that seldom changes, and a small one with Brood's own code. */
import * as esbuild from "esbuild";
import { basename } from "node:path";
import { TOOLS_MOUNT } from "../../envd/wire.ts";
import { packageFile } from "../../vmm/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { type Product, sha256 } from "./cache.ts";
import { layerIn, makeExt4, storeAsLayer, storeChangesAsLayer } from "./disk.ts";

export const TOOLS_DISK_BYTES = 192 * 2 ** 20;

/** The kernel runs this to load a module. The image may have no modprobe, and never has our kernel's modules. */
const MODPROBE = `#!${TOOLS_MOUNT}/bin/busybox sh
exec ${TOOLS_MOUNT}/bin/busybox chroot ${TOOLS_MOUNT} /bin/busybox modprobe "$@"
`;

/** Files for the top of the drive: name and content. */
export type GuestCode = Record<string, string>;

/** Deno, its libraries, busybox and the kernel's modules, as a layer and as the image `disk.raw`. */
export function toolsRuntime(kernelDir: string): Product {
  const kernelVersion = Deno.readTextFileSync(`${kernelDir}/version`);
  return {
    name: "tools-runtime",
    description: `the guests' tools drive, with Deno ${Deno.version.deno}`,
    inputs: [basename(kernelDir), kernelVersion, Deno.version.deno, MODPROBE, TOOLS_DISK_BYTES],
    async build({ outDir, scratchDir }) {
      await run(["cp", "-R", `${kernelDir}/bin`, `${kernelDir}/lib`, scratchDir]);
      await Deno.copyFile(Deno.execPath(), `${scratchDir}/bin/deno`);
      await Deno.writeTextFile(`${scratchDir}/bin/modprobe`, MODPROBE, { mode: 0o755 });
      await run(["chmod", "-R", "a+rX", scratchDir]);
      await makeExt4(`${outDir}/disk.raw`, scratchDir, TOOLS_DISK_BYTES, "read-only");
      await storeAsLayer(`${outDir}/disk.raw`, outDir);
    },
  };
}

/** The layer that adds `code` to a `toolsRuntime`. Needs no network. */
export async function toolsCode(runtimeDir: string, code: GuestCode): Promise<Product> {
  return {
    name: "tools-code",
    description: "the layer that holds envd",
    inputs: [basename(await layerIn(runtimeDir)), sha256(JSON.stringify(code))],
    async build({ outDir, scratchDir }) {
      await run(["cp", "--sparse=always", `${runtimeDir}/disk.raw`, scratchDir]);
      for (const [name, content] of Object.entries(code)) {
        await Deno.writeTextFile(`${scratchDir}/${name}`, content);
        await Deno.chmod(`${scratchDir}/${name}`, 0o755);
        await run(["debugfs", "-w", "-R", `write ${name} ${name}`, "disk.raw"], { cwd: scratchDir });
        // debugfs exits with 0 even when it fails.
        const stored = await run(["debugfs", "-R", `cat ${name}`, "disk.raw"], { cwd: scratchDir });
        if (stored !== content) throw new Error(`debugfs did not write ${name}`);
      }
      await storeChangesAsLayer(`${runtimeDir}/disk.raw`, `${scratchDir}/disk.raw`, outDir);
    },
  };
}

/** Bundled at each start, as that is quick and the only exact way to know whether anything changed. */
export async function guestCode(): Promise<GuestCode> {
  try {
    return {
      "init": await Deno.readTextFile(packageFile("envd/init")),
      "envd.js": await bundle("envd/main.ts"),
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
