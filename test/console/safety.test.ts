import { Sandbox } from "e2b";
import { beforeAll, expect, test } from "vitest";
import { broodWith } from "../cli/brood.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { useServer } from "../support/server.ts";
import { follow, press, shows, useBrowser } from "./browser.ts";

const MARKUP = "<img src=x onerror=document.title=1>";
/** If it runs, it shows what its origin has. */
const PAGE = `<p>inert</p><script>
  document.body.textContent = "ran with " + JSON.stringify([localStorage["brood.session"], document.cookie, !!opener]);
</script>`;

const server = useServer();
const openConsole = useBrowser(server);
let sandbox, origin, guestOrigin;

beforeAll(async () => {
  sandbox = await Sandbox.create({ ...PATIENT, metadata: { [MARKUP]: MARKUP } });
  const files = { [MARKUP]: PAGE, "index.html": PAGE, "script.js": "document.title = 1" };
  await sandbox.files.write(Object.entries(files).map(([path, data]) => ({ path, data })));
  await (await sandbox.commands.run(`python3 -m http.server 8000 # ${MARKUP}`, { background: true, timeoutMs: 0 }))
    .disconnect();
  await sh(sandbox, "until curl -s localhost:8000; do sleep 0.3; done");
  // The worst case: the console and the sandboxes are one site.
  origin = server.url.replace("127.0.0.1", "brood.localhost");
  guestOrigin = origin.replace("//", `//8000-${sandbox.sandboxId}.`);
});

async function signedPath(path) {
  const { pathname, search } = new URL(await sandbox.downloadUrl(path, { useSignatureExpiration: 600 }));
  return pathname + search;
}

test("a guest's text stays text on every screen", async () => {
  await server.expect(200, "PATCH", `/sandboxes/${sandbox.sandboxId}/metadata`, { again: MARKUP });
  const page = await openConsole("/sandboxes");
  const expectText = async (text = MARKUP) => {
    await shows(page, text);
    expect([await page.locator("body :is(img, script)").count(), await page.title()]).toEqual([
      0,
      expect.stringMatching(/Brood$/),
    ]);
  };
  await expectText();
  await follow(page, "Tree");
  await page.getByLabel("Command").fill("cat index.html");
  await page.keyboard.press("Enter");
  await expectText("<p>inert</p>");
  await page.goto(`/console/sandboxes/${sandbox.sandboxId}`);
  await expectText();
  await follow(page, "Processes");
  await expectText();
  await follow(page, "Terminal");
  await shows(page.locator(".shell"), "$");
  await page.keyboard.type("printf '\\e]0;title\\a'; cat index.html\n");
  await expectText("<p>inert</p>");
  await follow(page, "Files");
  await press(page, MARKUP);
  await expectText("<p>inert</p>");
});

test("the policy refuses markup from strings, and a guest's script from the console's own origin", async () => {
  const page = await openConsole("", { isStrict: false });
  await shows(page, "Sign out");
  await expect(page.evaluate((markup) => document.body.innerHTML = markup, MARKUP)).rejects.toThrow("TrustedHTML");
  // As text, since vitest would rewrite the import.
  const outcome = await page.evaluate(`import("${await signedPath("script.js")}").then(() => "ran", () => "refused")`);
  expect(outcome).toBe("refused");
  const refusals = await page.evaluate((url) =>
    new Promise((resolve) => {
      addEventListener(
        "securitypolicyviolation",
        ({ effectiveDirective, blockedURI }) => blockedURI.includes("8000-") && resolve(effectiveDirective),
      );
      fetch(url).catch(() => {});
    }), guestOrigin);
  expect(refusals).toBe("connect-src");
});

test("a guest's page gets nothing of the console's: not by a signed URL, /proxy or a sibling host name", async () => {
  const page = await openConsole(`/sandboxes/${sandbox.sandboxId}/processes`, { origin });
  const [guest] = await Promise.all([page.context().waitForEvent("page"), follow(page, `${guestOrigin}/`)]);
  await shows(guest, "ran with [null,\"\",false]");

  const refusals = await guest.evaluate(async (origin) => {
    const statuses = await Promise.all([
      fetch(`${origin}/v2/sandboxes`).then(({ status }) => status),
      fetch(`${origin}/sessions`, { method: "POST", credentials: "include" }).then(
        ({ status }) => status,
        () => "blocked",
      ),
      new Promise((resolve) => {
        const socket = new WebSocket(`${origin.replace("http", "ws")}/events/stream`);
        socket.onopen = socket.onerror = ({ type }) => resolve(type);
      }),
    ]);
    const frame = document.body.appendChild(
      Object.assign(document.createElement("iframe"), { src: `${origin}/console` }),
    );
    await new Promise((resolve) => frame.onload = resolve);
    return statuses;
  }, origin);
  expect(refusals).toEqual([401, "blocked", "error"]);
  expect(guest.frames()[1].url()).toMatch(/^chrome-error:/);
  expect(await page.context().cookies()).toEqual([]);

  // A fetch can name a sandbox in a header, but its answer must not be shown later as the console's own.
  const headers = { "E2b-Sandbox-Id": sandbox.sandboxId, "E2b-Sandbox-Port": "8000" };
  expect(await page.evaluate(async (headers) => (await fetch("/index.html", { headers })).text(), headers)).toBe(PAGE);
  await guest.goto(`${origin}/index.html`);
  await shows(guest, "\"code\":401");
  await guest.goto(`${origin}/proxy/index.html?e2b-sandbox-id=${sandbox.sandboxId}&e2b-sandbox-port=8000`);
  await shows(guest, "sandbox id is malformed");
  await guest.goto(origin + await signedPath("index.html"));
  expect(await guest.evaluate(() => [self.origin, document.body.innerText])).toEqual(["null", "inert"]);
});

test("a link signs in once, and the session ends with its key or at sign-out", async () => {
  const { key, id } = await server.expect(201, "POST", "/api-keys", { name: "brief", team: "blue" });
  const link = await broodWith(() => ({ ...server.env, E2B_API_KEY: key }))("console");
  const [first, second] = [await openConsole("", { key: "" }), await openConsole("", { key: "" })];
  await first.goto(link);
  await shows(first, "No sandboxes yet");
  expect(first.url()).toBe(`${server.url}/console`);
  await second.goto(link);
  await shows(second, "The link has been used");
  await first.goto(`/console/sandboxes/${sandbox.sandboxId}`);
  await shows(first, "was not found");

  const tokenOf = (page) => page.evaluate(() => localStorage["brood.session"]);
  expect(await tokenOf(first)).not.toContain(key);
  await server.expect(403, "POST", "/sessions", {}, { "X-API-Key": await tokenOf(first) });
  await server.expect(204, "DELETE", `/api-keys/${id}`);
  await shows(first, "its key was revoked");
  expect(await tokenOf(first)).toBeUndefined();

  const admin = await openConsole();
  await shows(admin, "Sign out");
  const token = await tokenOf(admin);
  await press(admin, "Sign out");
  await shows(admin, "API key");
  await server.expect(401, "GET", "/overview", undefined, { "X-API-Key": token });
});
