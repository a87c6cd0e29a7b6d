import { zstdDecompressSync } from "node:zlib";
import { run } from "../sys/run.ts";
import type { Artifact } from "./cache.ts";
import { bootstrapDebian, DEBIAN_SUITE } from "./debian.ts";

/**
 * Debian's kernel of one flavour, with busybox and Deno's libraries: all that the initramfs and the tools drive need
 * from the network. It holds `version`, `vmlinuz`, `bin/busybox`, `lib/*.so*` and `lib/modules/<version>`.
 * The cloud flavour, which guests run, also comes as the ELF `vmlinux`.
 */
export function debianKernel(flavour: "cloud-amd64" | "amd64"): Artifact {
  const packages = [`linux-image-${flavour}`, "busybox-static", "libc6", "libgcc-s1"];
  return {
    name: `kernel-${flavour}`,
    description: `a kernel from Debian's linux-image-${flavour}`,
    inputs: [DEBIAN_SUITE, packages, DENO_LIBRARIES],
    async build({ outDir, scratchDir, progress }) {
      const root = `${scratchDir}/root`;
      await bootstrapDebian({ variant: "extract", packages }, root, progress);
      const [{ name: version }] = await Array.fromAsync(Deno.readDir(`${root}/usr/lib/modules`));
      await Deno.writeTextFile(`${outDir}/version`, version);
      await Deno.rename(`${root}/boot/vmlinuz-${version}`, `${outDir}/vmlinuz`);
      if (flavour === "cloud-amd64") {
        await Deno.writeFile(`${outDir}/vmlinux`, elfOfBzImage(await Deno.readFile(`${outDir}/vmlinuz`)));
      }

      await Deno.mkdir(`${outDir}/bin`);
      await Deno.rename(`${root}/usr/bin/busybox`, `${outDir}/bin/busybox`);
      await Deno.mkdir(`${outDir}/lib`);
      for (const library of DENO_LIBRARIES) {
        await Deno.copyFile(`${root}/usr/lib/x86_64-linux-gnu/${library}`, `${outDir}/lib/${library}`);
      }
      await Deno.rename(`${root}/usr/lib/modules`, `${outDir}/lib/modules`);
      await run(["depmod", "--basedir", outDir, version]);
    },
  };
}

const DENO_LIBRARIES = [
  "ld-linux-x86-64.so.2",
  "libc.so.6",
  "libdl.so.2",
  "libgcc_s.so.1",
  "libm.so.6",
  "libpthread.so.0",
  "librt.so.1",
];

/** Unpacks the ELF inside a zstd-compressed bzImage. Offsets are those of the x86 boot protocol. */
export function elfOfBzImage(image: Uint8Array): Uint8Array {
  const header = new DataView(image.buffer, image.byteOffset, image.byteLength);
  if (image.length < 0x250 || header.getUint32(0x202) !== 0x48647253) throw new Error("The kernel is not a bzImage");
  const setupBytes = (header.getUint8(0x1f1) + 1) * 512;
  const start = setupBytes + header.getUint32(0x248, true);
  // The payload's last four bytes are its unpacked size.
  return zstdDecompressSync(image.subarray(start, start + header.getUint32(0x24c, true) - 4));
}
