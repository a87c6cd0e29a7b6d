import { GUEST_LINK } from "../../envd/wire.ts";
import { NetworkNamespace } from "../../vmm/network/namespace.ts";
import { TAP_NAME } from "../../vmm/network/network.ts";
import { SLOT_LINK_GROUP } from "../../vmm/network/slot-links.ts";
import { run } from "../../vmm/sys/run.ts";
import { ip } from "./internet.ts";

/** Swaps a slot's tap for a veth of the same name. Gives the namespace at its other end, which plays the guest. */
export async function replaceTap(slotPath) {
  const namespace = NetworkNamespace.create();
  const { address, gateway, prefixLength, mac } = GUEST_LINK;
  await run(["nsenter", `--net=${slotPath}`, "ip", "-batch", "-"], {
    input: `link delete ${TAP_NAME}
    link add ${TAP_NAME} up group ${SLOT_LINK_GROUP} type veth peer name eth0 address ${mac} netns ${namespace.path}
    address add ${gateway}/${prefixLength} dev ${TAP_NAME}\n`,
  });
  await ip(
    `link set lo up\nlink set eth0 up\naddress add ${address}/${prefixLength} dev eth0\nroute add default via ${gateway}`,
    namespace,
  );
  return namespace;
}
