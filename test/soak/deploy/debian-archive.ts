import { bootstrapDebian, DEBIAN_SUITE } from "../../../vmm/assets/debian.ts";
import { run } from "../../../vmm/sys/run.ts";

/** The path of a tar archive of a minimal Debian with these packages. */
export async function debianArchive(cache, name, packages, configure = undefined) {
  const root = { variant: "apt", packages, configure };
  const dir = await cache.ensure({
    name: `soak-${name}`,
    description: `Debian for the ${name}`,
    inputs: [DEBIAN_SUITE, root],
    async build({ outDir, scratchDir, progress }) {
      await bootstrapDebian(root, `${scratchDir}/root`, progress);
      await run(["tar", "-cf", `${outDir}/root.tar`, "-C", `${scratchDir}/root`, "."]);
    },
  });
  return `${dir}/root.tar`;
}
