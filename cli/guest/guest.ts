/** Reaches envd in a sandbox, through the server's proxy. */
import { type Client, createClient, type Interceptor } from "@connectrpc/connect";
import { createFetchClient } from "@connectrpc/connect/protocol";
import { createTransport } from "@connectrpc/connect/protocol-connect";
import { Buffer } from "node:buffer";
import { ENVD_PORT } from "../../envd/wire.ts";
import { unwrap } from "../../openapi/client.ts";
import { Filesystem } from "../../openapi/generated/filesystem_pb.ts";
import { Process } from "../../openapi/generated/process_pb.ts";
import { CliError } from "../errors.ts";
import { sandboxPath, type Session } from "../session.ts";

/** Keeps its sandbox from expiring until it is disposed of. */
export interface Guest extends Disposable {
  processes: Client<typeof Process>;
  files: Client<typeof Filesystem>;
  /** Throws the reason if the sandbox no longer runs, which is the likeliest cause of a broken stream. */
  assertRunning(): Promise<void>;
}

const KEEP_ALIVE_SECONDS = 60;
const MAX_MESSAGE_BYTES = 16 * 2 ** 20;

/** Resumes the sandbox if it is paused. */
export async function openGuest(session: Session, sandboxId: string, user?: string): Promise<Guest> {
  const { api, connection } = session;
  const path = sandboxPath(sandboxId);
  const assertNotEnded = async () => {
    const { data } = await api.GET("/sandboxes/{sandboxID}/termination", path);
    if (!data) return;
    const reason = [data.reason.replaceAll("_", " "), data.detail].filter(Boolean).join(": ");
    const advice = data.snapshotID
      ? `\`brood start ${data.snapshotID}\` goes on from its last pause.`
      : "`brood start` makes a new one.";
    throw new CliError(`Sandbox ${sandboxId} has ended (${reason})`, advice);
  };
  const { envdAccessToken } = await unwrap(api.POST("/v2/sandboxes/{sandboxID}/connect", path)).catch(async (error) => {
    await assertNotEnded();
    throw error;
  });

  const addHeaders: Interceptor = (next) => (request) => {
    request.header.set("E2b-Sandbox-Id", sandboxId);
    request.header.set("E2b-Sandbox-Port", String(ENVD_PORT));
    if (envdAccessToken) request.header.set("X-Access-Token", envdAccessToken);
    if (user) request.header.set("Authorization", `Basic ${Buffer.from(`${user}:`).toString("base64")}`);
    return next(request);
  };
  const transport = createTransport({
    baseUrl: connection.sandboxUrl ?? connection.apiUrl,
    // The guest writes the answers, so it must not be able to send this client elsewhere.
    httpClient: createFetchClient((input, init) => fetch(input, { ...init, redirect: "error" })),
    interceptors: [addHeaders],
    useBinaryFormat: true,
    acceptCompression: [],
    sendCompression: null,
    compressMinBytes: Infinity,
    readMaxBytes: MAX_MESSAGE_BYTES,
    writeMaxBytes: MAX_MESSAGE_BYTES,
  });

  const keepAlive = setInterval(() => {
    // A failure here also breaks the command's own stream, which reports it.
    api.POST("/sandboxes/{sandboxID}/refreshes", { ...path, body: { duration: KEEP_ALIVE_SECONDS } }).catch(() => {});
  }, KEEP_ALIVE_SECONDS * 1000 / 3);

  return {
    processes: createClient(Process, transport),
    files: createClient(Filesystem, transport),
    async assertRunning() {
      await assertNotEnded();
      const { data } = await api.GET("/sandboxes/{sandboxID}", path);
      if (data?.state !== "paused") return;
      throw new CliError(`Sandbox ${sandboxId} was paused`, `\`brood resume ${sandboxId}\` continues it.`);
    },
    [Symbol.dispose]: () => clearInterval(keepAlive),
  };
}
