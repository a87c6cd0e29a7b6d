import { afterAll, expect, test } from "vitest";
import { busyboxEntries, imageOf, layerOf } from "../support/image-fixtures.ts";
import { startRegistry } from "../support/registry.ts";
import { useServer } from "../support/server.ts";
import { answer, follow, picture, press, rowOf, shows, SOON, useBrowser } from "./browser.ts";

const registry = await startRegistry();
afterAll(() => registry.stop());
const server = useServer({ BROOD_PRIVATE_REGISTRIES: registry.url, BROOD_ALLOWED_RANGES: "127.0.0.2" });
const openConsole = useBrowser(server);

test("a template is built from an image, tagged and deleted, and a Dockerfile's fault is shown", async () => {
  const image = await registry.push("tiny", imageOf([layerOf(busyboxEntries())]));
  const page = await openConsole("/templates");
  await press(page, "From an image");
  await answer(page, { Name: "tiny", Image: image });
  await shows(page.getByRole("region", { name: "Build log" }), image);
  await press(page, "Add tag");
  await answer(page, { Tag: "stable" });
  await shows(page, "stable ×");
  await picture(page, "template");
  await press(page, "stable ×");
  await answer(page);
  expect((await server.expect(200, "GET", "/templates/tiny/tags")).map(({ tag }) => tag)).toEqual(["default"]);
  await press(page, "Delete");
  await answer(page);
  await server.expect(404, "GET", "/templates/tiny");

  await press(page, "From a Dockerfile");
  await page.getByRole("textbox", { name: "Dockerfile" }).fill(`FROM ${image}\nFLY away`);
  await page.getByLabel("Name").fill("broken");
  await press(page, "Build");
  await shows(page.getByRole("dialog"), "line 2: unknown instruction: FLY");
});

test.each([
  ["Volumes", "/volumes", { Size: "64" }],
  ["Secrets", "/secrets", { Value: "hush" }],
  ["Webhooks", "/events/webhooks", { URL: "http://127.0.0.2:9/hook", Secret: "hush" }],
])("%s are added, listed and removed", async (section, route, values) => {
  const page = await openConsole();
  const names = async () => (await server.expect(200, "GET", route)).map(({ name }) => name);
  await follow(page, section);
  await shows(page, `No ${section.toLowerCase()} yet`);
  await press(page, `New ${section.toLowerCase().slice(0, -1)}`);
  await answer(page, { Name: "first", ...values });
  expect(await names()).toEqual(["first"]);
  await press(rowOf(page, "first"), "Delete");
  await picture(page, section.toLowerCase());
  await answer(page);
  expect(await names()).toEqual([]);
});

test("an admin makes a key, limits its team, looks at that team, tries a drain and sees storage", async () => {
  const page = await openConsole("/admin/keys");
  await press(page, "New key");
  await answer(page, { Name: "ci", Team: "blue" });
  const key = await page.getByRole("dialog").locator("pre").innerText();
  await press(page, "Done");
  await server.expect(201, "POST", "/secrets", { name: "blues", value: "x" }, { "X-API-Key": key });

  await follow(page, "Teams");
  await press(rowOf(page, "blue"), "Quotas");
  await answer(page, { "Running sandboxes": "3" });
  await shows(rowOf(page, "blue"), "0 of 3");
  await picture(page, "teams");
  await press(page, "blue");
  await follow(page, "Secrets");
  await shows(page, "blues");
  await press(page, "Back to my team");
  await shows(page, "No secrets yet");

  await follow(page, "Admin");
  await press(page, "Drain");
  await press(page.getByRole("dialog"), "Drain");
  await shows(page, "not in a cluster");
  await page.keyboard.press("Escape");
  await follow(page, "Storage");
  await shows(rowOf(page, "base"), "MiB");
  await picture(page, "storage");
  await follow(page, "Actions");
  await shows(page, "Set the quotas of the team blue");

  const theirs = await openConsole("/admin", { key });
  await shows(theirs, "This needs an admin key");
  expect(await theirs.getByRole("link", { name: "Admin" }).count()).toBe(0);
});

test("it says when the server is away, and recovers by itself", async () => {
  const page = await openConsole("/sandboxes");
  await shows(page, "No sandbox matches.");
  await server.stop("SIGUSR2");
  await shows(page, "The server is not answering");
  await server.start();
  await shows(page, (await server.expect(201, "POST", "/v2/sandboxes", { templateID: "base" })).sandboxID);
  await expect.poll(() => page.getByText("The server is not answering").count(), SOON).toBe(0);
});
