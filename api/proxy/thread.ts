/** A proxy thread. Each listens on the server's port, and the kernel spreads the connections over them. */
import { once } from "node:events";
import { parentPort } from "node:worker_threads";
import { runPromptly } from "../../vmm/sys/scheduling.ts";
import { ApiClient } from "./api-client.ts";
import { type ApiThreadCalls, connect, type ProxyThreadCalls, type Remote } from "./messages.ts";
import { SandboxProxy } from "./proxy.ts";
import { createHttpServer, type HttpServer } from "./server.ts";

const BACKLOG = 4096;

function runThread(): void {
  runPromptly();
  const api = new ApiClient(() => apiThread);
  let proxy: SandboxProxy;
  let http: HttpServer;

  const calls: ProxyThreadCalls = {
    ...api.bodyCalls,
    start(settings) {
      proxy = new SandboxProxy(apiThread, settings.limits);
      http = createHttpServer(settings, api, proxy, apiThread.volumeSocket, logError);
    },
    async listen(host, port) {
      await once(http.server.listen({ host, port, backlog: BACKLOG, reusePort: true }), "listening");
      http.server.on("error", (error) => logError(error, "Cannot accept a connection"));
    },
    serve: (domainName) => http.serve(domainName),
    renew: (keyPair) => http.renew(keyPair),
    endLife: (lifeId) => proxy.upstreams.endLife(lifeId),
    readAhead: (lifeId, bytesEach) => proxy.upstreams.readAhead(lifeId, bytesEach),
    close() {
      proxy.upstreams.close();
      return http.close();
    },
  };
  const apiThread: Remote<ApiThreadCalls> = connect(parentPort!, calls);
  const logError = (error: unknown, message: string): void =>
    void apiThread.logError.asEvent(error, message).catch(() => {});
  addEventListener("unhandledrejection", (event) => {
    event.preventDefault();
    logError(event.reason, "A proxy thread's task failed");
  });
  // Calls that came before this would find no listener.
  parentPort!.postMessage("loaded");
}

runThread();
