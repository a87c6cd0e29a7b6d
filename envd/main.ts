/** The daemon inside every guest. It runs as root, started and restarted by `init`. */
import { apiHandler } from "./api.ts";
import { Connections } from "./connections.ts";
import { controlHandler } from "./control/control.ts";
import { filesystemRoutes } from "./files/service.ts";
import { serveHttp } from "./http/server.ts";
import { Identity } from "./identity.ts";
import { CommandTable } from "./process/command-table.ts";
import { CommandLimits } from "./process/limits.ts";
import { processRoutes } from "./process/service.ts";
import { runEventLoop } from "./sys/event-loop.ts";
import { exists } from "./sys/kernel-file.ts";
import { serveTunnel } from "./tunnel.ts";
import { CONTROL_PORT, ENVD_PORT, TOOLS_MOUNT, TUNNEL_PORT } from "./wire.ts";

if (!exists(`${TOOLS_MOUNT}/init`)) {
  throw new Error("envd sets the clock and rearranges cgroups: it runs only in a guest");
}

// A restart would cut off every command from its clients, which is worse than any one failed task.
addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  console.error("envd:", event.reason);
});

const identity = new Identity();
const limits = new CommandLimits();
const connections = new Connections();
const commands = new CommandTable(limits);
const rpcs = new Map([...processRoutes(commands, identity), ...filesystemRoutes(identity)]);
const api = apiHandler(identity, rpcs);
const control = controlHandler(identity, connections, limits, commands.hold);

connections.accept(CONTROL_PORT, "host", (socket) => serveHttp(socket, control));
connections.accept(TUNNEL_PORT, "host", serveTunnel);
connections.accept(ENVD_PORT, "anyone", (socket) => serveHttp(socket, api));
await runEventLoop();
