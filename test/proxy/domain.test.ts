/** A server with a certificate and a wildcard domain, and clients that are told only its URL and the key. */
import { afterAll, beforeAll, expect, test } from "vitest";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { run } from "../../vmm/sys/run.ts";
import { DNS_SERVER, HOST, startInternet } from "../support/internet.ts";
import { pythonPath } from "../support/programs.ts";
import { TestServer, useServer } from "../support/server.ts";

let internet;
beforeAll(async () => {
  internet = await startInternet();
  await Deno.writeTextFile(`${internet.directory}/resolv.conf`, `nameserver ${DNS_SERVER}\n`);
});
afterAll(() => internet.stop());

const server = useServer(() => ({
  BROOD_LISTEN: `${HOST}:443`,
  BROOD_DOMAIN: "brood.test",
  BROOD_TLS_CERT: internet.certificate.certFile,
  BROOD_TLS_KEY: internet.certificate.keyFile,
}));

/** Runs a client out on the stand-in internet, with its DNS, its CA and the exports that the server wrote. */
async function runClient(...command) {
  const { caFile } = internet.certificate;
  const exports = (await Deno.readTextFile(`${server.dataDir}/client.env`)).trim().split("\n");
  expect(exports).toEqual(["E2B_API_URL=https://api.brood.test", `E2B_API_KEY=${server.apiKey}`]);
  const output = await run([
    ...["nsenter", `--net=${internet.namespace.path}`, "unshare", "--mount", "sh", "-c"],
    `mount --bind ${internet.directory}/resolv.conf /etc/resolv.conf && exec "$@"`,
    ...["sh", "env", "-i", `PATH=${Deno.env.get("PATH")}`, `NODE_EXTRA_CA_CERTS=${caFile}`, `SSL_CERT_FILE=${caFile}`],
    ...exports,
    ...command,
  ], { cwd: packageFile("") });
  return JSON.parse(output);
}

test("the JS SDK runs commands, and its getHost() and signed URLs work", async () => {
  const guestServer = `from http.server import *
class Handler(BaseHTTPRequestHandler):
    def do_GET(self): self.send_response(200); self.end_headers(); self.wfile.write(self.headers["Host"].encode())
HTTPServer(("127.0.0.1", 3000), Handler).serve_forever()`;
  const script = `
    import { Sandbox } from "e2b";
    const network = { allowPublicTraffic: false, maskRequestHost: "inner:\${PORT}" };
    const sandbox = await Sandbox.create({ network });
    const headers = { "e2b-traffic-access-token": sandbox.trafficAccessToken };
    const get = (port, headers) => fetch("https://" + sandbox.getHost(port), { headers });
    await sandbox.files.write("serve.py", ${JSON.stringify(guestServer)});
    const closed = await (await get(3000, headers)).json();
    const command = await sandbox.commands.run("python3 serve.py", { background: true, timeoutMs: 0 });
    await command.disconnect();
    while ((await get(3000, headers)).status === 502) await new Promise((resolve) => setTimeout(resolve, 200));
    console.log(JSON.stringify({
      closed: closed.message,
      page: await (await get(3000, headers)).text(),
      withoutToken: (await get(3000)).status,
      control: (await get(49982, headers)).status,
      signed: await (await fetch(await sandbox.downloadUrl("serve.py"))).text(),
      killed: await sandbox.kill(),
      running: await sandbox.isRunning(),
    }));`;
  expect(await runClient("node", "--input-type=module", "-e", script)).toEqual({
    closed: expect.stringContaining("port is not open"),
    page: "inner:3000",
    withoutToken: 403,
    control: 403,
    signed: guestServer,
    killed: true,
    running: false,
  });
});

test.skipIf(!pythonPath("newest-sdk"))("the Python SDK runs commands", async () => {
  const script = `from e2b import Sandbox
with Sandbox.create() as sandbox: print(sandbox.commands.run("echo $((6 * 7))").stdout)`;
  expect(await runClient(pythonPath("newest-sdk"), "-c", script)).toBe(42);
});

test("a certificate without its key stops the server from starting", async () => {
  await using lacking = new TestServer({ BROOD_TLS_CERT: internet.certificate.certFile });
  await expect(lacking.start({ seeded: false })).rejects.toThrow("needs both BROOD_TLS_CERT and BROOD_TLS_KEY");
});
