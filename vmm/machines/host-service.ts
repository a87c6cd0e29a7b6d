import { GUEST_LINK } from "../../envd/wire.ts";
import { NetworkNamespace } from "../network/namespace.ts";
import { HOST_SERVICE_PORT } from "../network/network.ts";
import type { Machine } from "./machine.ts";

/** Where a guest reaches what `serveToGuest` serves. */
export const HOST_SERVICE_ADDRESS = `${GUEST_LINK.gateway}:${HOST_SERVICE_PORT}`;

/** Serves HTTP inside a VM's namespace, to its guest alone. It ends with the VM, whose namespace may serve another. */
export function serveToGuest(machine: Machine, handler: (request: Request) => Promise<Response>): void {
  machine.gone.throwIfAborted();
  using namespace = NetworkNamespace.ofProcess(machine.jail.pid);
  const options = { hostname: GUEST_LINK.gateway, port: HOST_SERVICE_PORT, signal: machine.gone, onListen(): void {} };
  namespace.enter(() => Deno.serve(options, handler));
}
