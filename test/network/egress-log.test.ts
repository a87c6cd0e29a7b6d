/** What a slot notes of its guest's attempts. */
import { expect, test } from "vitest";
import { MAX_EGRESS_ENTRIES } from "../../vmm/network/egress-log.ts";
import { ECHO_PORT, OTHER_SITE, PRIVATE_SITE, SITE } from "../support/internet.ts";
import { openTestNetwork, startGuest, useInternet } from "./rig.ts";

const internet = useInternet();
const start = async (policy = {}) =>
  startGuest(internet, await openTestNetwork({ hiddenDomains: ["hidden.test"] }), policy);
const linesOf = (guest, wanted) =>
  guest.slot.takeEgress().filter(({ event }) => event.kind === wanted).map(({ event, count }) => {
    const { host, port, protocol, allowed, rule } = event;
    return [protocol, host, port, allowed ? "allowed" : "denied", `by ${rule}`, port && count].filter(Boolean).join(
      " ",
    );
  }).sort();

test("connections that the kernel forwards are counted once each, under the policy of their time", async () => {
  const guest = await start({ denyOut: [OTHER_SITE] });
  const startedAtMs = Date.now();
  for (const site of ["site.test", "site.test", OTHER_SITE, PRIVATE_SITE]) await guest.curl(site);
  await guest.setPolicy({ allowOut: [`${OTHER_SITE}/31`] });
  await guest.sh(`curl -s ${OTHER_SITE}; echo >/dev/udp/${OTHER_SITE}/${ECHO_PORT}`);
  expect(linesOf(guest, "connection")).toEqual([
    `tcp ${PRIVATE_SITE} 80 denied by operator 1`,
    `tcp ${OTHER_SITE} 80 allowed by allowOut: ${SITE}/31 1`,
    `tcp ${OTHER_SITE} 80 denied by denyOut: ${OTHER_SITE}/32 1`,
    "tcp site.test 80 allowed by default 2",
    `udp ${OTHER_SITE} 7 allowed by allowOut: ${SITE}/31 1`,
  ]);
  expect(guest.slot.takeEgress()).toEqual([]);

  await guest.curl(SITE);
  await guest.slot.release();
  const [{ count, lastAtMs }] = guest.slot.takeEgress();
  expect([count, lastAtMs > startedAtMs, lastAtMs < Date.now() + 100]).toEqual([1, true, true]);
});

test("look-ups and the gate's connections name the domain that decided", async () => {
  const guest = await start({ internet: false, allowOut: ["*.site.test", "*.hidden.test"] });
  for (const site of ["a.site.test", "Other.test", "a.hidden.test"]) await guest.curl(site);
  expect(linesOf(guest, "lookup")).toEqual([
    "a.hidden.test denied by operator",
    "a.site.test allowed by allowOut: *.site.test",
    "other.test denied by not in allowOut",
  ]);
  for (const site of ["https://a.site.test", "private.site.test", `-H 'Host: other.test' ${SITE}`]) {
    await guest.curl(site);
  }
  expect(linesOf(guest, "connection")).toEqual([
    "tcp a.site.test 443 allowed by allowOut: *.site.test 1",
    "tcp other.test 80 denied by denyOut: 0.0.0.0/0 1",
    "tcp private.site.test 80 denied by operator 1",
  ]);
});

test("a guest that tries everything fills no more than the limit, and is still held", async () => {
  const guest = await start({ denyOut: [OTHER_SITE] });
  await guest.sh(`for port in {1001..2200}; do echo >/dev/udp/${SITE}/$port; done`);
  expect(guest.slot.takeEgress()).toHaveLength(MAX_EGRESS_ENTRIES);
  expect([await guest.curl(OTHER_SITE), await guest.curl(SITE)]).toEqual([
    "blocked",
    expect.stringContaining("greets"),
  ]);
});
