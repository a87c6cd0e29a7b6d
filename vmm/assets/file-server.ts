import type { Artifact } from "./cache.ts";
import { bootstrapDebian, DEBIAN_SUITE } from "./debian.ts";

const PACKAGES = ["busybox-static", "netbase", "nfs-ganesha-vfs", "rpcbind", "socat", "util-linux"];

/**
 * NFS-Ganesha and what runs beside it, as the `usr` and `etc` of a root of their own. Installed on the host, their
 * packages would start services there.
 */
export function fileServerPrograms(): Artifact {
  return {
    name: "file-server",
    description: "the volumes' file server from Debian's packages",
    inputs: [DEBIAN_SUITE, PACKAGES],
    async build({ outDir, scratchDir, progress }) {
      await bootstrapDebian({ variant: "extract", packages: PACKAGES }, `${scratchDir}/root`, progress);
      for (const name of ["usr", "etc"]) await Deno.rename(`${scratchDir}/root/${name}`, `${outDir}/${name}`);
    },
  };
}
