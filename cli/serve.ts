import { createLogger } from "../api/log.ts";
import { writeDurably } from "../vmm/sys/files.ts";
import { CliError } from "./errors.ts";
import { type Server, startServer } from "./server.ts";
import type { Settings } from "./settings.ts";

/** Runs the server until a signal: SIGINT and SIGTERM stop it, and SIGUSR2 makes way for an upgrade. */
export async function serve(settings: Settings): Promise<never> {
  if (Deno.uid() !== 0) {
    throw new CliError("The server needs root, to make namespaces and cgroups", "Run it with sudo.");
  }
  const log = createLogger(settings.logLevel);
  // One that comes during start-up waits for it. A repeat changes nothing: one Ctrl-C can arrive several times.
  const signalled = new Promise<Deno.Signal>((resolve) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGUSR2"] as const) {
      Deno.addSignalListener(signal, () => resolve(signal));
    }
  });
  // A slip in some background task is no reason to drop every client.
  globalThis.addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    log.error({ err: event.reason }, "Unhandled error");
  });

  const server = await startServer(settings, log);
  await announce(server, settings);

  if (await signalled === "SIGUSR2") {
    log.info("Exiting, and leaving the sandboxes running for the next server");
    await server.detach();
    Deno.exit(0);
  }
  log.info({ count: server.services.host.residents.size }, "Pausing the running sandboxes, then stopping");
  if (await server.stop()) Deno.exit(0);
  log.error("Some sandboxes could not be paused, so they were left running. The next server will adopt them.");
  Deno.exit(1);
}

async function announce({ port, dataDir, services }: Server, { listen }: Settings): Promise<void> {
  const hostname = ["0.0.0.0", "::"].includes(listen.hostname) ? "127.0.0.1" : listen.hostname;
  const url = `http://${hostname.includes(":") ? `[${hostname}]` : hostname}:${port}`;
  const variables = { E2B_API_URL: url, E2B_SANDBOX_URL: url, E2B_API_KEY: services.rootKey };
  const file = `${dataDir.path}/client.env`;
  await writeDurably(file, Object.entries(variables).map(([name, value]) => `${name}=${value}\n`).join(""), 0o600)
    .catch((err) => services.log.warn({ err }, "Cannot write client.env"));

  // Unless a person is watching, this output is a log, and so no place for the key.
  const key = Deno.stdout.isTerminal() ? quote(services.rootKey) : `$(sudo sed -n 's/^E2B_API_KEY=//p' ${quote(file)})`;
  console.log(`Brood is ready at ${url}. A client needs:\n
  export E2B_API_URL=${url}
  export E2B_SANDBOX_URL=${url}
  export E2B_API_KEY=${key}\n`);
}

function quote(word: string): string {
  return /^[\w/.-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
