/** What a header rule costs, for a native client that takes a guest's place in its sandbox's network. */
import { Sandbox, Secret } from "e2b";
import { serveApi } from "../support/api-site.ts";
import { vmsOf } from "../support/footprint.ts";
import { PATIENT } from "../support/guest.ts";
import { API_SITE, DNS_SERVER, startInternet } from "../support/internet.ts";
import { TestServer } from "../support/server.ts";
import { replaceTap } from "../support/stand-in-guest.ts";
import { healthP99During } from "./host-cost.ts";

const REQUESTS = 2000;
const DOWNLOAD_MIB = 1024;

export async function egress({ samples, rounds }) {
  await using undo = new AsyncDisposableStack();
  const internet = undo.adopt(await startInternet(), ({ stop }) => stop());
  const site = serveApi(internet);
  const settings = { BROOD_DNS_SERVERS: DNS_SERVER, NODE_EXTRA_CA_CERTS: internet.certificate.caFile };
  const server = await undo.use(new TestServer(settings)).start();
  await Secret.create("key", "value", server.sdkOptions);
  const rules = { "api.test": [{ transform: { headers: { key: Secret.fill("key") } } }] };

  const curls = {};
  for (const [name, network] of [["WithoutRule", {}], ["UnderRule", { rules }]]) {
    const { sandboxId } = await Sandbox.create({ ...server.sdkOptions, ...PATIENT, network });
    const { pid } = (await vmsOf(server)).get(sandboxId);
    Deno.kill(pid, "SIGSTOP");
    const guest = undo.use(await replaceTap(`/proc/${pid}/ns/net`));
    const curl = ["curl", "-sSfk", "--noproxy", "*", "--resolve", `api.test:443:${API_SITE}`];
    curls[name] = async (url) =>
      (await guest.run([...curl, "-o", "/dev/null", "-w", "%{time_total}\n", url])).trim().split("\n");
  }

  for (let round = 0; round < rounds / 3; round++) {
    for (const [name, curl] of Object.entries(curls)) {
      for (const seconds of await curl(`https://api.test/[1-${REQUESTS}]`)) {
        samples.add(`request${name}`, 1000 * seconds);
      }
      const download = () => samples.time(`download${name}`, () => curl(`https://api.test/?mib=${DOWNLOAD_MIB}`));
      samples.add(`health${name}P99Ms`, await healthP99During(server, download));
      if (site.last().headers.key !== (name === "WithoutRule" ? undefined : "value")) {
        throw new Error("The rule is not as set");
      }
    }
  }
  samples.add("ruleRequestMs", samples.p50("requestUnderRule") - samples.p50("requestWithoutRule"));
}
