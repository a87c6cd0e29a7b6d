import { expect } from "vitest";
import { footprintOf, openFilesOf, processesOf, storedBytesOf } from "./footprint.ts";
import { eventually } from "./server.ts";

/** Creates and kills sandboxes, abandoning every fifth create, and checks that the host ends as it began. */
export async function expectNoLeakOver(server, rounds) {
  async function round(index) {
    const abandoned = index % 5 === 4;
    const response = await fetch(`${server.url}/v2/sandboxes`, {
      method: "POST",
      headers: { "X-API-Key": server.apiKey },
      body: JSON.stringify({ templateID: "base", timeout: abandoned ? 1 : 600 }),
      signal: abandoned ? AbortSignal.timeout(index % 100) : undefined,
    }).catch((error) => abandoned ? undefined : Promise.reject(error));
    if (abandoned) return;
    expect(response.status).toBe(201);
    expect((await server.request("DELETE", `/sandboxes/${(await response.json()).sandboxID}`)).status).toBe(204);
  }
  async function measure() {
    await server.request("POST", "/gc");
    const lasting = (await processesOf(server)).filter(({ command }) => !command.startsWith("postgres:"));
    const open = await Promise.all([server.pid, ...lasting.map(({ pid }) => pid)].map(openFilesOf));
    const footprint = {
      ...await footprintOf(server),
      processes: lasting.length,
      storedBytes: await storedBytesOf(server),
    };
    return { footprint, files: open.reduce((sum, { files }) => sum + files, 0), sockets: open[0].all - open[0].files };
  }

  await round(0);
  const before = await eventually(async () => {
    const measured = await measure();
    expect(measured.footprint.links).toEqual([]);
    return measured;
  });
  const indexes = Array(rounds).keys();
  await Promise.all(Array.from({ length: 3 }, async () => {
    for (const index of indexes) await round(index);
  }));
  await eventually(async () => {
    expect((await server.request("GET", "/v2/sandboxes")).body).toEqual([]);
    const after = await measure();
    expect(after.footprint).toEqual(before.footprint);
    // PostgreSQL's pool and our own idle connections come and go.
    expect(after.files).toBeLessThanOrEqual(before.files);
    expect(after.sockets).toBeLessThanOrEqual(before.sockets + 14);
  });
}
