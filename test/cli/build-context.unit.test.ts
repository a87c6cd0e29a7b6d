import { dirname } from "node:path";
import { expect, test } from "vitest";
import { listContext, readDockerignore } from "../../cli/build-context.ts";
import { countsOnDefaultUser } from "../../cli/sdk-build.ts";
import { readBuildSecret } from "../../cli/secrets.ts";
import { scratchDir } from "./scratch.ts";

function treeOf(files) {
  const dir = scratchDir();
  for (const [name, content] of Object.entries(files)) {
    Deno.mkdirSync(dirname(`${dir}/${name}`), { recursive: true });
    Deno.writeTextFileSync(`${dir}/${name}`, content);
  }
  return dir;
}

test("the context leaves out what .dockerignore names, or the Dockerfile's own list", async () => {
  const dir = treeOf({
    ".dockerignore": "\ufeff/vendor\r\n\r\n# .dockerignore\r\n!vendor/kept\r\n**/*.log \r\nother*\r\n",
    "other.dockerignore": "*\n!src",
    "vendor/kept": "",
    "vendor/not": "",
    "src/a.log": "",
  });
  const namesFor = async (file) =>
    (await listContext(dir, await readDockerignore(dir, `${dir}/${file}`))).map(({ name }) => name);
  expect(await namesFor("Dockerfile")).toEqual([".dockerignore", "src", "vendor", "vendor/kept"]);
  expect(await namesFor("other")).toEqual(["src", "src/a.log"]);
  await expect(listContext(dir, "!")).rejects.toThrow(".dockerignore has a malformed pattern");
});

test("a secret is a file's exact text, or a variable", async () => {
  const dir = treeOf({ "a=b": "\ufeffone\r\n" });
  expect(await readBuildSecret(`id=key,src=${dir}/a=b`)).toEqual(["key", "\ufeffone\r\n"]);
  expect(await readBuildSecret("id=key,env=PATH")).toEqual(["key", Deno.env.get("PATH")]);
  expect(await readBuildSecret("id=PATH")).toEqual(["PATH", Deno.env.get("PATH")]);
  await expect(readBuildSecret(`id=key,src=${dir}/absent`)).rejects.toThrow("absent to be a UTF-8 file");
  await expect(readBuildSecret("src=x")).rejects.toThrow("needs an id");
});

test.each([
  ["USER user", true],
  ["RUN chown -R user:user /app", true],
  ["COPY --chown=user . .", true],
  ["COPY . /home/user/app", true],
  ["RUN useradd user\nUSER user", false],
  ["USER user\nFROM second", false],
  ["# USER user\nUSER user-1", false],
])("whether %j counts on E2B's user: %s", (lines, expected) => {
  expect(countsOnDefaultUser(`FROM base\n${lines}`)).toBe(expected);
});
