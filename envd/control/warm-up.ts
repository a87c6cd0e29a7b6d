/**
 * Readies a guest for becoming a template. Whatever is compiled, cached or allocated now is shared by all its sandboxes,
 * instead of being done again, on pages of its own, by each.
 */
import { ByteReader, type ByteSource, discard } from "../http/byte-reader.ts";
import { frame } from "../rpc/connect.ts";
import { concat, encode } from "../sys/bytes.ts";
import { offload } from "../sys/event-loop.ts";
import { shrink } from "../sys/garbage.ts";
import { libc } from "../sys/libc.ts";
import { LOOPBACK, Socket } from "../sys/socket.ts";
import { sleep } from "../sys/timer.ts";
import { ENVD_PORT, type GuestIdentity, type Handshake } from "../wire.ts";

const ROUNDS = 3;
const SCRATCH_FILE = "/tmp/.envd-warm-up";
const COMMAND_TIMEOUT_MS = 20_000;

/** Calls envd as a client would. The answers do not matter: an image where a call fails is still a valid template. */
export async function warmUp(
  identity: GuestIdentity,
  shakeHands: (body: ByteSource) => Promise<void>,
  isBrief: boolean,
): Promise<void> {
  async function call(target: string, contentType: string, body: Uint8Array): Promise<void> {
    using socket = await Socket.connect(LOOPBACK, ENVD_PORT);
    const head = [
      `${target} HTTP/1.1`,
      `X-Access-Token: ${identity.accessToken ?? ""}`,
      `Connect-Timeout-Ms: ${COMMAND_TIMEOUT_MS}`,
      `Content-Type: ${contentType}`,
      "Transfer-Encoding: chunked",
      "Connection: close",
    ];
    const chunkHead = encode(`${head.join("\r\n")}\r\n\r\n${body.length.toString(16)}\r\n`);
    await socket!.write(concat([chunkHead, body, encode("\r\n0\r\n\r\n")]));
    await discard(() => socket!.read());
  }

  const start = { process: { cmd: "/bin/bash", args: ["-l", "-c", "echo"], envs: { WARM: "up" } }, stdin: false };
  const form = "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"f\"\r\n\r\ntext\r\n--x--\r\n";
  const file = encode(JSON.stringify({ path: SCRATCH_FILE }));
  for (let round = 0; round < ROUNDS; round++) {
    await call("POST /process.Process/Start", "application/connect+json", concat(frame(encode(JSON.stringify(start)))));
    if (isBrief) return await shakeHands(repeatedHandshake(identity));
    await call(`POST /files?path=${SCRATCH_FILE}`, "multipart/form-data; boundary=x", encode(form));
    await call(`GET /files?path=${SCRATCH_FILE}`, "application/json", file);
    await call("POST /filesystem.Filesystem/Stat", "application/json", file);
    await call("POST /filesystem.Filesystem/Remove", "application/json", file);
    await call("GET /metrics", "application/json", file);
    await shakeHands(repeatedHandshake(identity));
  }
}

/** One that changes nothing. */
function repeatedHandshake(identity: GuestIdentity): ByteSource {
  const entropy = crypto.getRandomValues(new Uint8Array(32)).toBase64();
  const body = encode(JSON.stringify({ ...identity, unixTimeMs: Date.now(), entropy } satisfies Handshake));
  return new ByteReader(() => Promise.resolve(body)).next(body.length);
}

/** Leaves no garbage to collect and no dirty block to write. */
export async function settle(): Promise<void> {
  await offload(() => libc().syncAsync());
  shrink();
  // The timer ends the event loop's wait on another thread, so that a restore wakes the main one directly.
  await sleep(1);
}
