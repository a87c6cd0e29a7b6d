/** Where the server goes on a user's behalf, and with whose password. */
import { caughtBy, cut, never, swap } from "../guard.ts";

const HTTP = "vmm/images/registry/guarded-http.ts";
const SESSION = "vmm/images/registry/session.ts";
const POLICY = "vmm/images/registry/policy.ts";
const OPERATOR = "vmm/network/operator-policy.ts";

export default [
  caughtBy("images/registry", "the deny list covers the registry", {
    "a denied address is refused": never(HTTP, "this.#denies(hostname)"),
    "a name at a denied address is refused": cut(HTTP, "lookup: this.#lookup,"),
    "a redirect obeys the deny list": swap(
      SESSION,
      "await this.#http.send(",
      "await (redirects > 0 ? new GuardedHttp(\"none\") : this.#http).send(",
    ),
    "a token realm obeys the deny list": swap(
      SESSION,
      "this.#follow(realm, { signal }, realm.origin, basic)",
      "new GuardedHttp(\"none\").send(realm, { signal })",
    ),
  }),
  caughtBy("network/parsers", "the host's own connections obey the deny list", {
    "the denied ranges are denied": never(OPERATOR, "anyContains(policy.denied, address)"),
    "the host itself is denied": never(OPERATOR, "anyContains(THIS_HOST, address)"),
    "local IPv6 is denied": never(OPERATOR, "!isGlobalIpv6(ipAddress) || isOwnAddress(ipAddress)"),
  }),
  caughtBy("images/registry", "the policy picks mirrors, trust and credentials", {
    "only the operator exempts a registry": swap(POLICY, "privateUrl ? \"none\" : policy.denyList", "\"none\""),
    "only allowed registries are used": never(POLICY, "policy.allowed.length > 0"),
    "a team's password goes to no mirror": swap(POLICY, "!mirror || own", "!mirror"),
  }),
  caughtBy("images/registry", "its password does not follow a redirect", {
    "a password follows no redirect": cut(SESSION, " && url.origin === audience"),
  }),
  caughtBy("images/registry", "the target of a redirect cannot ask for the password", {
    "only the registry names a token realm": cut(SESSION, " && response.url.origin === this.#origin.origin"),
  }),
  caughtBy("builds/protocol", "a pull over TLS checks the certificate", {
    "a pull does not leave TLS": never(SESSION, "this.#origin.protocol === \"https:\""),
  }),
];
