/** Debian's Chromium, for a whole test file. With `BROOD_TEST_SCREENSHOTS=DIR`, pictures of the screens go there. */
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished } from "vitest";

export const SOON = { timeout: 90_000 };

export function useBrowser(server) {
  let browser;
  beforeAll(async () => void (browser = await chromium.launch({ executablePath: "/usr/bin/chromium" })));
  afterAll(() => browser?.close());

  /** A profile of its own. The test fails if a script throws, breaks the policy or reaches for another server. */
  return async function openConsole(path = "", { key = server.apiKey, origin = server.url, isStrict = true } = {}) {
    const context = await browser.newContext({ baseURL: origin, viewport: { width: 1360, height: 860 } });
    context.setDefaultTimeout(SOON.timeout);
    const page = await context.newPage();
    const faults = [];
    page.on("pageerror", (error) => faults.push(error.stack));
    page.on("console", (line) => /Content Security Policy|Trusted/.test(line.text()) && faults.push(line.text()));
    page.on("request", (request) => request.url().includes(origin) || faults.push(request.url()));
    onTestFinished(async ({ task }) => {
      if (task.result?.state === "fail") console.error(await page.locator("body").innerText());
      await context.close();
      if (isStrict) expect(faults).toEqual([]);
    });
    const link = key
      && `#${(await server.expect(201, "POST", "/sessions", { link: true }, { "X-API-Key": key })).token}`;
    await page.goto(`/console${path}${link}`);
    return page;
  };
}

export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name, exact: true }).click();
export const shows = (within, text) => within.getByText(text).filter({ visible: true }).first().waitFor();
export const rowOf = (within, text) => within.getByRole("row").filter({ hasText: text });

/** Fills the dialog that is open, by label, and sends it. */
export async function answer(page, values = {}) {
  const dialog = page.getByRole("dialog");
  for (const [label, value] of Object.entries(values)) await dialog.getByLabel(label).fill(value);
  const element = await dialog.elementHandle();
  await dialog.locator("[type=submit]").click();
  await element.waitForElementState("hidden");
}

export async function picture(page, name) {
  const dir = Deno.env.get("BROOD_TEST_SCREENSHOTS");
  if (dir) await page.screenshot({ path: `${dir}/${name}.png`, animations: "disabled" });
}
