import { once } from "node:events";
import { type AddressInfo, createServer, type Server } from "node:net";
import { Worker } from "node:worker_threads";
import type { Logger } from "pino";
import { messageOf } from "../../vmm/sys/errors.ts";
import { entryPoint } from "../../vmm/sys/package-files.ts";
import { apiThreadCalls, type Handlers } from "./api-thread.ts";
import { coversSandboxHosts, readCertificate, type TlsFiles, watchCertificate } from "./certificate.ts";
import { PROXY_LIMITS, type ProxyLimits } from "./limits.ts";
import { Lives } from "./lives.ts";
import { connect, type ProxyThreadCalls, type Remote } from "./messages.ts";

export interface ListenOptions {
  hostname: string;
  /** 0 picks a free one. */
  port: number;
  tls?: TlsFiles;
  limits?: Partial<ProxyLimits>;
  threads?: number;
  hasAgentEnvDefaults?: boolean;
  log: Logger;
}

export interface Listener {
  readonly port: number;
  /** Until this resolves, every request is answered with 503. */
  serve(handlers: Handlers): Promise<void>;
  /** Stops listening and breaks every connection. Idempotent. */
  close(): Promise<void>;
}

const CORES_PER_THREAD = 8;

/**
 * Opens the server's one port, which carries both the API and the traffic of sandboxes. Proxy threads hold all the
 * connections, so this thread sees none of a sandbox's bytes: it only says where the sandbox is.
 */
export async function listen(options: ListenOptions): Promise<Listener> {
  const { log, hostname, threads: threadCount = Math.ceil(navigator.hardwareConcurrency / CORES_PER_THREAD) } = options;
  const certificate = options.tls && await readCertificate(options.tls);
  const keyPair = certificate && { cert: certificate.cert, key: certificate.key };
  const threads: Remote<ProxyThreadCalls>[] = [];
  const tellAll = (name: keyof ProxyThreadCalls, ...args: unknown[]): void => {
    for (const thread of threads) thread.$callRaw({ method: name, args, event: true });
  };
  const lives = new Lives(tellAll);
  let handlers: Handlers;

  await using undo = new AsyncDisposableStack();
  const claim = undo.adopt(await claimPort(options), (server) => void server.close());
  const { port } = claim.address() as AddressInfo;
  const workers = Array.from({ length: threadCount }, () => new Worker(entryPoint("proxy-thread")));
  for (const worker of workers) undo.defer(async () => void await worker.terminate());
  await Promise.all(workers.map(async (worker) => {
    await once(worker, "message");
    const calls = apiThreadCalls({ handlers: () => handlers, thread: () => thread, lives, log });
    const thread: Remote<ProxyThreadCalls> = connect(worker, calls);
    threads.push(thread);
    await thread.start({
      limits: { ...PROXY_LIMITS, ...options.limits },
      keyPair,
      hasAgentEnvDefaults: options.hasAgentEnvDefaults,
    });
  }));
  await once(claim.close(), "close");
  await Promise.all(threads.map((thread) => thread.listen(hostname, port)));
  undo.defer(async () => void await Promise.all(threads.splice(0).map((thread) => thread.close())));
  if (certificate) {
    undo.use(watchCertificate(options.tls!, certificate, log, ({ cert, key }) => tellAll("renew", { cert, key })));
  }

  const parts = undo.move();
  let closed: Promise<void> | undefined;
  return {
    port,
    async serve(given) {
      handlers = given;
      const domainName = given.domain.replace(/:\d+$/, "").toLowerCase();
      if (certificate && !coversSandboxHosts(certificate, domainName)) {
        log.warn(`The TLS certificate does not cover *.${domainName}, so clients will refuse the sandboxes' hosts`);
      }
      await Promise.all(threads.map((thread) => thread.serve(domainName)));
    },
    close: () => closed ??= parts.disposeAsync(),
  };
}

/** The threads share their port, and would share it with another Brood too. This socket shares with nobody. */
async function claimPort({ hostname, port }: ListenOptions): Promise<Server> {
  try {
    const server = createServer((socket) => socket.destroy());
    await once(server.listen({ host: hostname, port }), "listening");
    return server;
  } catch (cause) {
    const reasons: Record<string, string> = {
      EADDRINUSE: "the port is already in use. Stop what listens there, or choose another with BROOD_LISTEN",
      EADDRNOTAVAIL: "this host has no such address",
    };
    const reason = reasons[(cause as NodeJS.ErrnoException).code ?? ""] ?? messageOf(cause);
    throw new Error(`Cannot listen on ${hostname}:${port}: ${reason}`, { cause });
  }
}
