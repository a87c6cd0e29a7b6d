import { Sandbox } from "e2b";
import { beforeAll } from "vitest";
import { ByteReader } from "../../envd/http/byte-reader.ts";
import { frame } from "../../envd/rpc/connect.ts";
import { concat, decode, encode } from "../../envd/sys/bytes.ts";
import { ENVD_PORT } from "../../envd/wire.ts";
import { useServer } from "../support/server.ts";

export const LONG = { timeoutMs: 600_000 };

/** Runs a command to its end, and gives its output. */
export async function sh(sandbox, command, options = {}) {
  return (await sandbox.commands.run(command, { ...LONG, ...options })).stdout;
}

/** A server, and one sandbox that a file's tests share. */
export function useGuest(options = {}) {
  const guest = {
    server: useServer(),
    sandbox: undefined,
    sh: (command, options?) => sh(guest.sandbox, command, options),

    /** A request to envd that the SDK would not make. */
    fetch(path, { headers, ...init } = {}) {
      const { sandboxId, envdAccessToken } = guest.sandbox;
      const routing = { "E2b-Sandbox-Id": sandboxId, "E2b-Sandbox-Port": `${ENVD_PORT}` };
      const all = { ...routing, "X-Access-Token": envdAccessToken, ...headers };
      return fetch(guest.server.url + path, { ...init, headers: all });
    },

    async rpc(method, message, headers = {}) {
      const body = typeof message === "string" ? message : JSON.stringify(message);
      const init = { method: "POST", body, headers: { "Content-Type": "application/json", ...headers } };
      const response = await guest.fetch(`/${method}`, init);
      return { status: response.status, body: await response.json() };
    },

    /** Yields the frames of a `Start` call. */
    async *start(request, headers = {}) {
      const response = await guest.fetch("/process.Process/Start", {
        method: "POST",
        headers: { "Content-Type": "application/connect+json", ...headers },
        body: concat(frame(encode(JSON.stringify(request)))),
      });
      const body = response.body.getReader();
      const reader = new ByteReader(async () => (await body.read()).value);
      while (!await reader.isAtEnd()) {
        const length = new DataView((await reader.read(5)).slice().buffer).getUint32(1);
        yield JSON.parse(decode(await reader.read(length)));
      }
    },
  };
  beforeAll(async () => {
    guest.sandbox = await Sandbox.create({ timeoutMs: 3_600_000, ...options });
  });
  return guest;
}
