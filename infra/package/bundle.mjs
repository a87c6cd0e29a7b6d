// Turns Brood's TypeScript into the JavaScript that the package ships. Dependencies stay npm's to install.
import { readFile, rm } from "node:fs/promises";
import { join } from "node:path";

export async function bundle({ build, transform }, root) {
  const { code } = await transform(await readFile(join(root, "vmm/package-files.ts")), { loader: "ts" });
  const { ENTRY_POINTS } = await import(`data:text/javascript,${encodeURIComponent(code)}`);

  await rm(join(root, "dist"), { recursive: true, force: true });
  // One build each, so that no program loads another's dependencies.
  for (const [name, path] of Object.entries({ ...ENTRY_POINTS, client: "openapi/client.ts" })) {
    await build({
      absWorkingDir: root,
      entryPoints: { [name]: path },
      outdir: "dist",
      bundle: true,
      packages: "external",
      format: "esm",
      platform: "node",
      // What `import()` loads stays in a file of its own, so that `brood ls` does not load the server.
      splitting: true,
      plugins: [onlyOneMain(join(root, path))],
    });
  }
}

/** In a bundle, every module would see the `import.meta.main` of the entry point. */
function onlyOneMain(entryPath) {
  return {
    name: "only-one-main",
    setup(builder) {
      builder.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        if (path === entryPath) return undefined;
        return { contents: (await readFile(path, "utf8")).replaceAll("import.meta.main", "false"), loader: "ts" };
      });
    },
  };
}
