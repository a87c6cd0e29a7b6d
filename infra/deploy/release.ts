import { createHash } from "node:crypto";
import { cp, readdir } from "node:fs/promises";
import { join, relative } from "node:path";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";

/** Within a release: the file that holds its name, and its Deno. */
export const RELEASE_NAME_FILE = "RELEASE";
export const RELEASE_DENO = "node_modules/@deno/linux-x64-glibc/deno";

const SOURCE_DIRS = ["api", "cli", "envd", "infra", "migrations", "openapi", "vmm"];
const SOURCE_FILES = ["deno.json", "package.json", "package-lock.json", ".npmrc", "LICENSE"];
/** Most of the npm packages' files. */
const NOT_RUN = ["*.map", "*.d.ts", "*.d.cts", "*.d.mts"];

/**
 * Writes an archive that runs on an x86-64 Linux host without Node: the source as it is in the checkout, and the
 * locked production packages, Deno among them. Returns the release's name.
 */
export async function packRelease(archivePath: string, checkoutDir: string = packageFile("")): Promise<string> {
  await using undo = new AsyncDisposableStack();
  const dir = undo.adopt(await Deno.makeTempDir(), (dir) => Deno.remove(dir, { recursive: true }));
  for (const path of [...SOURCE_DIRS, ...SOURCE_FILES]) {
    await cp(join(checkoutDir, path), join(dir, path), { recursive: true, filter: (from) => !from.endsWith(".env") });
  }
  const name = await releaseName(dir);
  await Deno.writeTextFile(join(dir, RELEASE_NAME_FILE), name);
  const forLinux = ["--os=linux", "--cpu=x64", "--libc=glibc"];
  const install = ["npm", "ci", "--omit=dev", "--ignore-scripts", "--prefer-offline", "--no-audit"];
  await run([...install, ...forLinux], { cwd: dir });
  await run(["tar", "-caf", archivePath, ...NOT_RUN.map((pattern) => `--exclude=${pattern}`), "-C", dir, "."]);
  return name;
}

/** The version and a hash of the source, so that the same source is recognised as already deployed. */
export async function releaseName(sourceDir: string): Promise<string> {
  const entries = await readdir(sourceDir, { recursive: true, withFileTypes: true });
  const paths = entries.filter((entry) => entry.isFile()).map((entry) => join(entry.parentPath, entry.name));
  const hash = createHash("sha256");
  for (const path of paths.sort()) {
    const content = await Deno.readFile(path);
    hash.update(`${relative(sourceDir, path)}\0${content.length}\0`).update(content);
  }
  const { version } = JSON.parse(await Deno.readTextFile(join(sourceDir, "package.json")));
  return `${version}-${hash.digest("hex").slice(0, 12)}`;
}
