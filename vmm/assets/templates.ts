import type { Artifact } from "./cache.ts";
import { bootstrapDebian, DEBIAN_SUITE } from "./debian.ts";
import { layerIn, makeExt4, storeAsLayer } from "./disk.ts";
import type { DiskAsset } from "./guest-assets.ts";
import { BASE } from "./recipes/base.ts";
import { CODE_INTERPRETER } from "./recipes/code-interpreter.ts";
import { DESKTOP } from "./recipes/desktop.ts";
import { DOCKER } from "./recipes/docker.ts";
import type { DiskRecipe, TemplateRecipe } from "./recipes/recipe.ts";

export const TEMPLATE_DISK_BYTES = 16 * 2 ** 30;

export const BUILT_IN_TEMPLATES: readonly TemplateRecipe[] = [BASE, CODE_INTERPRETER, DOCKER, DESKTOP];

export function templateDisk({ name, root, sizeBytes = TEMPLATE_DISK_BYTES }: DiskRecipe): Artifact {
  return {
    name: `template-${name}`,
    description: `the ${name} template from Debian's packages (a few minutes, once)`,
    inputs: [DEBIAN_SUITE, root, sizeBytes],
    async build({ outDir, scratchDir, progress }) {
      await bootstrapDebian(root, `${scratchDir}/root`, (message) => progress(`${name}: ${message}`));
      progress(`${name}: writing the disk`);
      await makeExt4(`${scratchDir}/disk.raw`, `${scratchDir}/root`, sizeBytes, "writable");
      await storeAsLayer(`${scratchDir}/disk.raw`, outDir);
    },
  };
}

/** The disk in a finished `templateDisk`. */
export async function diskIn(dir: string, { sizeBytes = TEMPLATE_DISK_BYTES }: DiskRecipe): Promise<DiskAsset> {
  return { layerPaths: [await layerIn(dir)], sizeBytes };
}
