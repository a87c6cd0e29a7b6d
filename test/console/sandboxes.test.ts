import { Sandbox } from "e2b";
import { Buffer } from "node:buffer";
import { expect, test } from "vitest";
import { query } from "../support/footprint.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { useServer } from "../support/server.ts";
import { answer, follow, picture, press, rowOf, shows, SOON, useBrowser } from "./browser.ts";

const server = useServer({}, { killAfterEach: true });
const openConsole = useBrowser(server);
const stateOf = (page) => page.locator("main > header .state");

test("a newcomer signs in, starts a sandbox, works in it and learns why it ended", async () => {
  const page = await openConsole("", { key: "" });
  await page.getByLabel("API key").fill("wrong");
  await press(page, "Sign in");
  await page.getByRole("alert").waitFor();
  await page.getByLabel("API key").fill(server.apiKey);
  await page.keyboard.press("Enter");
  await shows(page, `export E2B_API_URL=${server.url}`);
  await picture(page, "welcome");
  const loaded = await page.evaluate(() => performance.getEntries().map(({ transferSize = 0 }) => transferSize));
  expect(loaded.reduce((sum, size) => sum + size)).toBeLessThan(300_000);

  await press(page, "Start a sandbox");
  await shows(page, "handshake");
  const sandbox = await Sandbox.connect(page.url().split("/").at(-1), PATIENT);

  await follow(page, "Terminal");
  await shows(page.locator(".shell"), "$");
  await page.keyboard.type("echo é$((6 * 7)) | tee typed; stty size; echo $((1200 + 34))\n");
  await shows(page.locator(".shell"), "1234");
  expect(await sandbox.files.read("typed")).toBe("é42\n");
  expect(await page.locator(".shell").innerText()).toMatch(/^\d\d\s1\d\d\s*$/m);
  await picture(page, "terminal");
  await page.keyboard.press("Shift+Escape");
  expect(await page.locator(":focus").innerText()).toBe("Terminal");

  await (await sandbox.commands.run("python3 -m http.server 8124", { background: true, timeoutMs: 0 })).disconnect();
  await sh(sandbox, "until curl -s localhost:8124; do sleep 0.3; done");
  await follow(page, "Processes");
  await shows(page, "python3 -m http.server 8124");
  await shows(page, `http://8124-${sandbox.sandboxId}.brood.localhost:`);
  await picture(page, "processes");

  await follow(page, "Files");
  await press(page, "Upload");
  await page.getByRole("dialog").getByLabel("Files")
    .setInputFiles({ name: "a & b.txt", mimeType: "text/plain", buffer: Buffer.from("uploaded") });
  await answer(page);
  await shows(page, "a & b.txt");
  await picture(page, "files");
  await press(page, "a & b.txt");
  await shows(page, "uploaded");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  expect([download.suggestedFilename(), await Deno.readTextFile(await download.path())]).toEqual([
    "a & b.txt",
    "uploaded",
  ]);

  await follow(page, "Terminal");
  await shows(page.locator(".shell"), "$");
  await page.keyboard.type("history\n");
  await shows(page.locator(".shell"), "tee typed");

  await follow(page, "Summary");
  await press(page, "Snapshot");
  await answer(page, { Name: "early" });
  await sh(sandbox, "rm typed");
  await follow(page, "Snapshots");
  await press(rowOf(page, "early:default"), "Roll back");
  await answer(page);
  expect(await sandbox.files.exists("typed")).toBe(true);

  await press(page, "Extend");
  await answer(page, { Minutes: "600" });
  expect((await sandbox.getInfo()).endAt - Date.now()).toBeGreaterThan(590 * 60_000);
  await press(page, "Pause");
  await shows(stateOf(page), "paused");
  await press(page, "Resume");
  await shows(stateOf(page), "running");
  await follow(page, "Events");
  await shows(page, "rolled back");
  await follow(page, "Summary");
  await page.getByRole("region", { name: "Memory" }).getByText("MiB").first().waitFor();
  await picture(page, "sandbox");

  await press(page, "Kill");
  await press(page, "Cancel");
  expect(await sandbox.isRunning()).toBe(true);
  await press(page, "Kill");
  await answer(page);
  await shows(page.getByRole("region", { name: "Why it ended" }), "killed");
}, 400_000);

test("the tree grows as sandboxes fork and end, and one command compares its leaves", async () => {
  const root = await Sandbox.create({ ...PATIENT, metadata: { step: "setup" } });
  const page = await openConsole(`/sandboxes/${root.sandboxId}/tree`);
  const tree = page.locator(".tree");
  await shows(tree, "step=setup");
  const children = ["revert", "patch", "rewrite"].map((step) => ({ metadata: { step }, envVars: { STEP: step } }));
  const forked = await server.expect(201, "POST", `/sandboxes/${root.sandboxId}/fork`, { children, timeout: 3600 });
  const [revert, patch] = forked.map(({ sandbox }) => sandbox.sandboxID);
  await server.expect(204, "DELETE", `/sandboxes/${revert}`);
  await server.expect(201, "POST", `/sandboxes/${root.sandboxId}/snapshots`, { name: "baseline" });
  await shows(tree, "killed");

  await tree.getByRole("button", { name: "baseline:default" }).click();
  await press(page, "Start from it");
  await tree.getByRole("button", { name: patch }).click();
  await press(page, "Fork");
  await answer(page, { Children: "2", Metadata: "step=test" });
  await root.pause();
  await page.getByLabel("Command").fill("echo trying ${STEP:-nothing}; test \"$STEP\" = patch");
  await press(page, "Run in 4 leaves");
  await expect.poll(
    async () => (await page.locator(".outcomes pre").allInnerTexts()).map((text) => text.trim()).sort(),
    SOON,
  )
    .toEqual(["trying nothing", "trying patch", "trying patch", "trying rewrite"]);
  expect((await page.locator(".outcomes .state").allInnerTexts()).sort()).toEqual([
    "exit 0",
    "exit 0",
    "exit 1",
    "exit 1",
  ]);
  expect(await tree.getByRole("button").count()).toBe(8);
  await page.setViewportSize({ width: 1360, height: 656 });
  await picture(page, "fork-tree");
  await page.setViewportSize({ width: 1360, height: 860 });
  await page.emulateMedia({ colorScheme: "dark" });
  await picture(page, "fork-tree-dark");

  await follow(page, "Overview");
  await expect.poll(() => page.locator(".figures").innerText(), SOON).toMatch(/Running\s+5\s+Asleep\s+0\s+Paused\s+1/);
  await shows(page.getByRole("region", { name: "How sandboxes ended" }), "killed");
  await page.getByRole("region", { name: "Create times" }).getByText(/\d m?s$/).waitFor();
  await picture(page, "overview");
}, 400_000);

test("the list filters, acts on many, fits a narrow window, and pages through 10,000", async () => {
  const page = await openConsole("/sandboxes");
  await shows(page, "No sandbox matches.");
  await press(page, "New sandbox");
  await answer(page, { Metadata: "run=a b&c" });
  const other = await Sandbox.create({ ...PATIENT, network: { denyOut: ["0.0.0.0/0"], allowOut: ["site.test"] } });
  await sh(other, "getent hosts other.test || true");
  await page.goto(`/console/sandboxes/${other.sandboxId}/egress`);
  await shows(rowOf(page, "other.test"), "denied");

  await follow(page, "Sandboxes");
  const rows = page.locator("tbody tr");
  await expect.poll(() => rows.count(), SOON).toBe(2);
  await press(page, "Select all shown");
  await press(page, "Pause");
  await expect.poll(() => rows.locator(".state").allInnerTexts(), SOON).toEqual(["paused", "paused"]);
  await picture(page, "sandboxes");
  await page.getByLabel("Metadata").fill("run=a b&c");
  await press(page, "Filter");
  await page.reload();
  await expect.poll(() => rows.count(), SOON).toBe(1);
  await press(page, "Select all shown");
  await press(page, "Kill");
  await answer(page);
  await shows(page, "No sandbox matches.");
  expect((await other.getInfo()).state).toBe("paused");

  await query(
    server,
    `insert into sandboxes select (jsonb_populate_record(s, jsonb_build_object('id', 'copy' || n))).*
     from sandboxes s, generate_series(1, 10000) n where s.id = (select min(id) from sandboxes where state = 'ended')`,
  );
  await page.goto("/console/sandboxes?state=ended");
  await press(page, "Next");
  await shows(page, "Page 2");
  await expect.poll(() => rows.count(), SOON).toBe(100);
  await page.setViewportSize({ width: 400, height: 800 });
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(400);
  await picture(page, "narrow");
  await page.getByLabel("Search").fill("copy9876");
  await page.keyboard.press("Enter");
  await expect.poll(() => rows.locator(".id").allInnerTexts(), SOON).toEqual(["copy9876"]);
});
