/** Brood's real slots and rules, with a namespace in the place of each VM, so that a case takes milliseconds. */
import { once } from "node:events";
import http from "node:http";
import { setDefaultCACertificates } from "node:tls";
import pino from "pino";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { GUEST_LINK } from "../../envd/wire.ts";
import { newAuthority } from "../../vmm/interception/authority.ts";
import { OPEN_EGRESS } from "../../vmm/network/network.ts";
import { openNetwork } from "../../vmm/network/open-network.ts";
import { run } from "../../vmm/sys/run.ts";
import { DNS_SERVER, ECHO_PORT, PRIVATE_RANGE, startInternet } from "../support/internet.ts";
import { replaceTap } from "../support/stand-in-guest.ts";

export const INSTANCE_ID = "0123abcd";
export const WAIT = { timeout: 60_000, interval: 100 };

/** The object is filled in before the file's first test. */
export function useInternet() {
  const internet = {};
  beforeAll(async () => {
    Object.assign(internet, await startInternet());
    await Deno.writeTextFile(`${internet.directory}/resolv.conf`, `nameserver ${GUEST_LINK.gateway}\n`);
    await Deno.copyFile(internet.certificate.caFile, `${internet.directory}/trusted.pem`);
  });
  afterAll(() => internet.stop());
  return internet;
}

export async function openTestNetwork(options = {}) {
  const network = await openNetwork({
    instanceId: INSTANCE_ID,
    deniedRanges: [PRIVATE_RANGE],
    dnsServers: [DNS_SERVER],
    log: pino({ level: "silent" }),
    ...options,
  });
  onTestFinished(() => network.stop());
  return network;
}

/** A network for header rules, whose guests trust its authority. `secrets` has the values by name. */
export async function openRuleNetwork(internet, secrets, options = {}) {
  const [authority, siteCa] = [await newAuthority(), await Deno.readTextFile(internet.certificate.caFile)];
  setDefaultCACertificates([siteCa]);
  await Deno.writeTextFile(`${internet.directory}/trusted.pem`, siteCa + authority.cert);
  const lookUpCredential = (_, { name }) =>
    Promise.resolve(secrets[name] && { name, value: secrets[name], validForMs: 0 });
  return await openTestNetwork({ ...options, credentials: { authority: () => authority, lookUpCredential } });
}

export const rulesFor = (sites) => ({ sites, owner: { teamId: "team", sandboxId: "sandbox", templateId: "base" } });

export async function startGuest(internet, network, policy = {}) {
  const slot = await network.createSlot(() => 0);
  const namespace = await replaceTap(slot.namespacePath);
  onTestFinished(() => namespace[Symbol.dispose]());
  const inSlot = (command, input?) => run(["nsenter", `--net=${slot.namespacePath}`, ...command], { input });
  const setPolicy = (policy) => slot.setPolicy({ ...OPEN_EGRESS, ...policy });
  await setPolicy(policy);

  const useResolver = `mount --bind ${internet.directory}/resolv.conf /etc/resolv.conf`;
  const shell = (script) => ["unshare", "--mount", "bash", "-c", `${useResolver} && ${script}`];
  const sh = (script) => namespace.run(shell(script));
  return {
    slot,
    namespace,
    inSlot,
    setPolicy,
    sh,
    /** The page, or "blocked". */
    curl: (args) =>
      sh(`curl -sS --noproxy '*' -m 20 --cacert ${internet.directory}/trusted.pem ${args} || echo -n blocked`),
    /** Runs a script that lasts. `say` sends it a line, and returns its next output, or "" if it has ended. */
    converse(script) {
      const args = [`--net=${namespace.path}`, ...shell(script)];
      const child = new Deno.Command("nsenter", { args, stdin: "piped", stdout: "piped", stderr: "null" }).spawn();
      const [input, output] = [child.stdin.getWriter(), child.stdout.pipeThrough(new TextDecoderStream()).getReader()];
      onTestFinished(() => input.close().catch(() => {}));
      return {
        async say(line) {
          await input.write(Buffer.from(`${line}\n`)).catch(() => {});
          return (await output.read()).value?.trim() ?? "";
        },
      };
    },
  };
}

/** A script for `converse` that holds one connection to a site's echo, after sending `opening`. */
export function echoSession(host, opening = "") {
  const greet = `printf '${opening}' >&3; head -c $(printf '${opening}' | wc -c) <&3 >/dev/null`;
  return `exec 3<>/dev/tcp/${host}/${ECHO_PORT} && ${greet};
    while read -r line && echo "$line" >&3 && read -r line <&3; do echo "$line"; done`;
}

/** An HTTP server on every address of a namespace, or of the host. */
export async function serveText(text, port, namespace?) {
  const server = http.createServer((_, response) => response.setHeader("connection", "close").end(text));
  const listen = () => server.listen(port);
  await once(namespace ? namespace.enter(listen) : listen(), "listening");
  onTestFinished(() => void server.close());
}
