/** A stand-in for the internet, on documentation addresses in a namespace of its own. */
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { NetworkNamespace } from "../../vmm/network/namespace.ts";
import { checked, cString, libcFunctions } from "../../vmm/sys/libc.ts";
import { run } from "../../vmm/sys/run.ts";
import { asIfListening } from "../../vmm/sys/tls-workarounds.ts";
import { issueCertificate } from "./internet-certificates.ts";
import { serveDns } from "./internet-dns.ts";

/** The host's address towards the internet, and its router's. */
export const HOST = "192.0.2.1";
export const ROUTER = "192.0.2.2";
export const SITE = "203.0.113.10";
export const OTHER_SITE = "203.0.113.11";
/** Its port 443 is for `serveApi`. */
export const API_SITE = "203.0.113.12";
export const DNS_SERVER = "203.0.113.53";
/** Stands for the private ranges, when given to Brood as its deny list. */
export const PRIVATE_RANGE = "198.51.100.0/24";
export const PRIVATE_SITE = "198.51.100.10";
export const OTHER_PRIVATE_SITE = "198.51.100.11";
export const ECHO_PORT = 7;

const NAMES = {
  "site.test": SITE,
  "*.site.test": SITE,
  "neighbour.test": SITE,
  "other.test": OTHER_SITE,
  "api.test": API_SITE,
  "*.api.test": API_SITE,
  "proxy.test": OTHER_SITE,
  "private.site.test": PRIVATE_SITE,
  "host.site.test": HOST,
  "brood.test": HOST,
  "*.brood.test": HOST,
};

const libc = libcFunctions({
  open: { parameters: ["buffer", "i32"], result: "i32" },
  close: { parameters: ["i32"], result: "i32" },
  setns: { parameters: ["i32", "i32"], result: "i32" },
});

const O_CLOEXEC = 0o2000000;
const openPath = (path) => checked(`open ${path}`, libc().open(cString(path), O_CLOEXEC));
const moveThreadTo = (namespaceFd) => void checked("enter a namespace", libc().setns(namespaceFd, 0));

export function ip(commands, namespace?) {
  const [command, input] = [["ip", "-batch", "-"], `${commands}\n`];
  return namespace ? namespace.run(command, input) : run(command, { input });
}

/**
 * Also moves the test, and whatever it starts from now on, to a host namespace of its own, whose firewall it may
 * then edit. Every site serves HTTP (80, 8080), HTTPS (443, 8443), and an echo over TCP and UDP.
 */
export async function startInternet() {
  if (!Deno.env.get("BROOD_TEST_ISOLATED")) throw new Error("Run this under test/isolate");
  await using undo = new AsyncDisposableStack();
  const home = undo.adopt(openPath("/proc/thread-self/ns/net"), libc().close);
  const host = undo.adopt(openPath(undo.use(NetworkNamespace.create()).path), libc().close);
  moveThreadTo(host);
  undo.defer(() => moveThreadTo(home));

  const namespace = undo.use(NetworkNamespace.create());
  await ip(`link set lo up
    link add wan up type veth peer name wan netns ${namespace.path}
    address add ${HOST}/24 dev wan
    route add 203.0.113.0/24 via ${ROUTER}
    route add ${PRIVATE_RANGE} via ${ROUTER}`);
  const addresses = [SITE, OTHER_SITE, API_SITE, DNS_SERVER, PRIVATE_SITE, OTHER_PRIVATE_SITE];
  await ip(
    `link set lo up\nlink set wan up\naddress add ${ROUTER}/24 dev wan
    ${addresses.map((address) => `address add ${address} dev wan`).join("\n")}`,
    namespace,
  );

  const directory = undo.adopt(await Deno.makeTempDir(), (path) => Deno.remove(path, { recursive: true }));
  const certificate = await issueCertificate(directory, Object.keys(NAMES));
  const tls = {
    cert: await Deno.readTextFile(certificate.certFile),
    key: await Deno.readTextFile(certificate.keyFile),
  };
  const plain = (address) => address.replace("::ffff:", "");
  const greet = ({ socket }, response) =>
    response.end(`${plain(socket.localAddress)} greets ${plain(socket.remoteAddress)}`);
  const datagrams = [];
  const [greeter, api] = [asIfListening(https.createServer(tls, greet)), { server: undefined }];

  function listen(server, port) {
    const sockets = new Set();
    server.on("connection", (socket) => sockets.add(socket.on("error", () => {}))).listen(port);
    undo.defer(() => {
      server.close();
      for (const socket of sockets) socket.destroy();
    });
  }

  async function echoDatagrams(socket) {
    for await (const [bytes, sender] of socket) {
      datagrams.push(new TextDecoder().decode(bytes).trim());
      await socket.send(bytes, sender);
    }
  }

  const dns = namespace.enter(() => {
    for (const port of [80, 8080]) listen(http.createServer(greet), port);
    listen(https.createServer(tls, greet), 8443);
    listen(
      net.createServer((socket) =>
        (plain(socket.localAddress) === API_SITE && api.server || greeter).emit("connection", socket)
      ),
      443,
    );
    listen(net.createServer((socket) => socket.pipe(socket)), ECHO_PORT);
    for (const hostname of addresses) {
      const socket = Deno.listenDatagram({ transport: "udp", hostname, port: ECHO_PORT });
      undo.defer(() => socket.close());
      echoDatagrams(socket).catch(() => {});
    }
    return undo.use(serveDns(DNS_SERVER, { ...NAMES, "unproven.test": API_SITE }));
  });

  const owned = undo.move();
  return {
    namespace,
    directory,
    certificate,
    tls,
    api,
    datagrams,
    namesAsked: dns.asked,
    stop: () => owned.disposeAsync(),
  };
}
