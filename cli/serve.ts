import { createLogger } from "../api/log.ts";
import { writeDurably } from "../vmm/sys/files.ts";
import { setOomScore } from "../vmm/sys/oom-score.ts";
import { shellQuote } from "../vmm/sys/run.ts";
import { runPromptly } from "../vmm/sys/scheduling.ts";
import { CliError } from "./errors.ts";
import { areServicesReachable, clientUrls, listenerUrl } from "./network-settings.ts";
import { type Server, startServer } from "./server.ts";
import type { Settings } from "./settings.ts";

/** Runs the server until a signal: SIGINT and SIGTERM stop it, and SIGUSR2 makes way for an upgrade. */
export async function serve(settings: Settings): Promise<never> {
  if (Deno.uid() !== 0) {
    throw new CliError("The server needs root, to make namespaces and cgroups", "Run it with sudo.");
  }
  // Before PostgreSQL starts, which inherits it.
  setOomScore("protected");
  runPromptly();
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
  if (areServicesReachable(Deno.env.get("KUBERNETES_SERVICE_HOST"), settings)) {
    log.warn("Sandboxes can reach this Kubernetes cluster's Services. Add their range to BROOD_DENIED_RANGES.");
  }
  await announce(server, settings);

  if (await signalled === "SIGUSR2") {
    log.info("Exiting, and leaving the sandboxes running for the next server");
    await server.detach();
    Deno.exit(0);
  }
  log.info({ count: server.api.sandboxes.running.size }, "Pausing the running sandboxes, then stopping");
  if (await server.stop()) Deno.exit(0);
  log.error("Some sandboxes could not be paused, so they were left running. The next server will adopt them.");
  Deno.exit(1);
}

async function announce({ port, dataDir, rootKey, api }: Server, settings: Settings): Promise<void> {
  const urls = clientUrls(settings, port);
  const variables = { ...urls, E2B_API_KEY: rootKey };
  const file = `${dataDir.path}/client.env`;
  await writeDurably(file, Object.entries(variables).map(([name, value]) => `${name}=${value}\n`).join(""), 0o600)
    .catch((err) => api.log.warn({ err }, "Cannot write client.env"));

  // Unless a person is watching, this output is a log, and so no place for the key.
  const key = Deno.stdout.isTerminal()
    ? shellQuote(rootKey)
    : `$(sudo sed -n 's/^E2B_API_KEY=//p' ${shellQuote(file)})`;
  const exports = Object.entries({ ...urls, E2B_API_KEY: key }).map(([name, value]) => `  export ${name}=${value}\n`);
  console.log(`Brood is ready at ${listenerUrl(settings, port)}. A client needs:\n\n${exports.join("")}`);
  console.log(`The console is at ${urls.E2B_API_URL}/console. Sign in with that key, or run: brood console\n`);
}
