/** Brood's real slots and rules, with a namespace in the place of each VM, so that a case takes milliseconds. */
import { once } from "node:events";
import http from "node:http";
import pino from "pino";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { GUEST_LINK } from "../../envd/wire.ts";
import { NetworkNamespace } from "../../vmm/network/namespace.ts";
import { OPEN_EGRESS, TAP_NAME } from "../../vmm/network/network.ts";
import { openNetwork } from "../../vmm/network/open-network.ts";
import { SLOT_LINK_GROUP } from "../../vmm/network/slot-links.ts";
import { run } from "../../vmm/sys/run.ts";
import { DNS_SERVER, ECHO_PORT, ip, PRIVATE_RANGE, startInternet } from "../support/internet.ts";

export const INSTANCE_ID = "0123abcd";
export const WAIT = { timeout: 60_000, interval: 100 };

/** The object is filled in before the file's first test. */
export function useInternet() {
  const internet = {};
  beforeAll(async () => {
    Object.assign(internet, await startInternet());
    await Deno.writeTextFile(`${internet.directory}/resolv.conf`, `nameserver ${GUEST_LINK.gateway}\n`);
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

/** Swaps a new slot's tap for a veth of the same name, whose other end plays the guest. */
export async function startGuest(internet, network, policy = {}) {
  const slot = await network.createSlot(() => 0);
  const namespace = NetworkNamespace.create();
  onTestFinished(() => namespace[Symbol.dispose]());
  const inSlot = (command, input?) => run(["nsenter", `--net=${slot.namespacePath}`, ...command], { input });
  const { address, gateway, prefixLength, mac } = GUEST_LINK;
  await inSlot(
    ["ip", "-batch", "-"],
    `link delete ${TAP_NAME}
    link add ${TAP_NAME} up group ${SLOT_LINK_GROUP} type veth peer name eth0 address ${mac} netns ${namespace.path}
    address add ${gateway}/${prefixLength} dev ${TAP_NAME}\n`,
  );
  await ip(
    `link set lo up\nlink set eth0 up\naddress add ${address}/${prefixLength} dev eth0\nroute add default via ${gateway}`,
    namespace,
  );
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
      sh(`curl -sS --noproxy '*' -m 20 --cacert ${internet.certificate.caFile} ${args} || echo -n blocked`),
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
