import { TOOLS_MOUNT } from "../../envd/wire.ts";
import type { Artifact } from "./cache.ts";
import { bootstrapDebian, DEBIAN_SUITE } from "./debian.ts";

const PACKAGES = ["openssh-sftp-server", "rsync"];
const PROGRAMS = { "rsync": "usr/bin/rsync", "sftp-server": "usr/lib/openssh/sftp-server" };
/** Beside the C library, which Deno needs too. */
const LIBRARIES = [
  "libacl.so.1",
  "libcrypto.so.3",
  "liblz4.so.1",
  "libpopt.so.0",
  "libxxhash.so.0",
  "libz.so.1",
  "libzstd.so.1",
];

/** Like Deno, they start through our own loader, so the image's C library does not matter. */
function launcher(name: string): string {
  const lib = `${TOOLS_MOUNT}/lib`;
  return `#!${TOOLS_MOUNT}/bin/busybox sh
exec ${lib}/ld-linux-x86-64.so.2 --inhibit-cache --library-path ${lib} ${lib}/${name} "$@"
`;
}

/** What `scp` and `rsync` need at the far end, for images that lack it: `fallback/*`, and `lib/*` behind those. */
export function copyPrograms(): Artifact {
  return {
    name: "copy-programs",
    description: "rsync and an SFTP server from Debian's packages",
    inputs: [DEBIAN_SUITE, PACKAGES, PROGRAMS, LIBRARIES, launcher("")],
    async build({ outDir, scratchDir, progress }) {
      const root = `${scratchDir}/root`;
      await bootstrapDebian({ variant: "extract", packages: PACKAGES }, root, progress);
      for (const dir of ["fallback", "lib"]) await Deno.mkdir(`${outDir}/${dir}`);
      for (const name of LIBRARIES) {
        await Deno.copyFile(`${root}/usr/lib/x86_64-linux-gnu/${name}`, `${outDir}/lib/${name}`);
      }
      for (const [name, path] of Object.entries(PROGRAMS)) {
        await Deno.copyFile(`${root}/${path}`, `${outDir}/lib/${name}`);
        await Deno.writeTextFile(`${outDir}/fallback/${name}`, launcher(name), { mode: 0o755 });
      }
    },
  };
}
