import { onTestFinished } from "vitest";
import { run } from "../../vmm/sys/run.ts";

export async function temporaryDir(parent?: string) {
  const dir = await Deno.makeTempDir({ dir: parent });
  onTestFinished(() => run(["rm", "-rf", dir]));
  return dir;
}

/** Programs that do nothing but tell their version, as a release's do. Returns the path of Firecracker. */
export async function writeRelease(dir: string, version: string, { jailerVersion = version, suffix = "" } = {}) {
  await Deno.mkdir(dir, { recursive: true });
  const write = (name, banner) => Deno.writeTextFile(`${dir}/${name}`, `#!/bin/sh\necho ${banner}\n`, { mode: 0o755 });
  await write(`firecracker${suffix}`, `Firecracker v${version}`);
  await write(`jailer${suffix}`, `Jailer v${jailerVersion}`);
  return `${dir}/firecracker${suffix}`;
}
