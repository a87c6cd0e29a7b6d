/** The routes that only the host may call: see `CONTROL_PATHS`. */
import type { Connections } from "../connections.ts";
import { freeRangesOf, usedBytesOf } from "../disks.ts";
import { asRefusal, Refusal } from "../errors.ts";
import type { ByteSource } from "../http/byte-reader.ts";
import { type HttpRequest, readJsonObject } from "../http/request.ts";
import type { HttpHandler } from "../http/server.ts";
import type { Identity } from "../identity.ts";
import type { CommandLimits } from "../process/limits.ts";
import type { OutputHold } from "../process/output-hold.ts";
import { encode } from "../sys/bytes.ts";
import type { Socket } from "../sys/socket.ts";
import { CONTROL_PATHS, type Handshake } from "../wire.ts";
import { runAfterRestoreHooks } from "./hooks.ts";
import { Machine } from "./machine.ts";
import { settle, warmUp } from "./warm-up.ts";

export function controlHandler(
  identity: Identity,
  connections: Connections,
  limits: CommandLimits,
  hold: OutputHold,
): HttpHandler {
  const machine = new Machine();

  /** Every restore waits for this, and an emulator must translate each new piece of code that it runs. */
  async function shakeHands(body: ByteSource, socket: Socket): Promise<void> {
    const handshake = asHandshake(await readJsonObject(body));
    machine.setClock(handshake.unixTimeMs);
    machine.reseed(Uint8Array.fromBase64(handshake.entropy));
    handshake.entropy = "";
    identity.replace(handshake);
    connections.dropThoseFromHost({ except: socket });
    hold.end();
    await machine.thawDisk();
  }

  async function act(request: HttpRequest, socket: Socket): Promise<object | void> {
    switch (request.method === "POST" && request.path) {
      case CONTROL_PATHS.handshake:
        await shakeHands(request.body, socket);
        return await runAfterRestoreHooks(identity, limits);
      case CONTROL_PATHS.clock:
        hold.end();
        return machine.setClock(asTime((await readJsonObject(request.body)).unixTimeMs));
      case CONTROL_PATHS.holdOutput:
        return await hold.begin();
      case CONTROL_PATHS.variables: {
        const { env } = await readJsonObject(request.body) as Pick<Handshake, "env">;
        return identity.replace({ ...identity.current, env });
      }
      case CONTROL_PATHS.freezeDisk:
        return await machine.freezeDisk();
      case CONTROL_PATHS.thawDisk:
        return await machine.thawDisk();
      case CONTROL_PATHS.growDisk:
        return machine.growDisk();
      case CONTROL_PATHS.diskUse:
        return { usedBytes: await usedBytesOf(String((await readJsonObject(request.body)).device)) };
      case CONTROL_PATHS.freeRanges: {
        const { device, fromBytes } = await readJsonObject(request.body);
        return await freeRangesOf(String(device), Number(fromBytes));
      }
      case CONTROL_PATHS.warmUp: {
        const isBrief = (await readJsonObject(request.body)).brief === true;
        await warmUp(identity.current, (body) => shakeHands(body, socket), isBrief);
        return await (isBrief ? undefined : settle());
      }
      default:
        throw new Refusal("not_found", `no such route: ${request.method} ${request.path}`);
    }
  }

  return (request, response) =>
    act(request, response.socket).then((answer) => {
      return answer ? response.send(200, "application/json", encode(JSON.stringify(answer))) : response.sendHead(204);
    }, (error) => {
      const { status, message } = asRefusal(error);
      return response.send(status, "text/plain", encode(`${message}\n`));
    });
}

function asTime(value: unknown): number {
  if (typeof value !== "number" || value < 0) throw new Refusal("invalid_argument", "unixTimeMs must be a time");
  return value;
}

/** Fields that a later host adds are ignored. */
function asHandshake(body: Record<string, unknown>): Handshake {
  asTime(body.unixTimeMs);
  for (const field of ["sandboxId", "templateId", "user", "entropy"]) {
    if (typeof body[field] !== "string") throw new Refusal("invalid_argument", `${field} must be a string`);
  }
  return body as unknown as Handshake;
}
