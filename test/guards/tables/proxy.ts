/** Traffic to a sandbox, and TLS. */
import { caughtBy, cut, hangsWithout, never, swap } from "../guard.ts";

const PROXY = "api/proxy/proxy.ts";
const ACCESS = "api/proxy/access.ts";
const CERTIFICATE = "api/proxy/certificate.ts";
const RECONCILE = "api/sandboxes/reconcile.ts";

export default [
  caughtBy("proxy/routing", "traffic to a private sandbox without its token", {
    "the traffic token is asked for": cut(PROXY, "checkTrafficToken(request, to, target);"),
    "the traffic token is compared": cut(ACCESS, " && isSameSecret(String(given), tokens.trafficAccessToken)"),
    "the guest does not see the traffic token": cut(PROXY, "[TRAFFIC_TOKEN_HEADER]: undefined,"),
  }),
  caughtBy("proxy/routing", "only a caller who could use a sleeping sandbox wakes it", {
    "waking needs the traffic token": cut(ACCESS, "checkTrafficToken(request, to, tokens);"),
    "waking needs envd's token": swap(ACCESS, "isSameSecret(String(given), accessToken)", "true"),
  }),
  caughtBy("proxy/routing", "which is the host's alone", {
    "envd's control and tunnel ports are closed": cut(PROXY, "checkPortIsPublic(to);"),
  }),
  caughtBy("proxy/routing", "maskRequestHost replaces the host", {
    "the host is masked": swap(PROXY, "target.maskRequestHost", "undefined"),
  }),
  caughtBy("api/sandboxes", "a host mask with a line break", {
    "a mask is only a host": never("api/sandboxes/network.ts", "!HOST_MASK.test(rest.maskRequestHost)"),
  }),
  caughtBy("api/host-state", "the proxy is told", {
    "a private sandbox gets a token": never("api/sandboxes/create.ts", "plan.network.allowPublicTraffic === false"),
    "a running sandbox's token is known": cut(RECONCILE, "trafficAccessToken: row.trafficAccessToken ?? undefined,"),
    "a running sandbox's mask is known": cut(RECONCILE, "    maskRequestHost,\n"),
    "a sleeping sandbox's token is known": cut(
      "api/sandboxes/locator.ts",
      "trafficAccessToken: row.trafficAccessToken ?? undefined,",
    ),
  }),
  caughtBy("proxy/tls", "the API and the sandboxes are served over TLS", {
    "a certificate turns TLS on": swap("api/listener.ts", "server: Server = certificate", "server: Server = false"),
  }),
  caughtBy("proxy/tls", "what is wrong with a certificate is said at start-up", {
    "another certificate's key is refused": never(CERTIFICATE, "!leaf.checkPrivateKey(privateKey)"),
    "an expired certificate is refused": never(CERTIFICATE, "Date.parse(leaf.validTo) < Date.now()"),
    "a missing wildcard draws a warning": never("api/listener.ts", "!coversSandboxHosts(certificate, domainName)"),
  }),
  hangsWithout("proxy/tls", "a renewed certificate is taken up", {
    "a renewed certificate is taken up": cut(CERTIFICATE, "onRenewal(found);"),
  }),
];
