/** A stand-in for Docker Hub's mirror, which guests reach, and a Compose stack made of its one image. */
import { busyboxEntries, imageOf, layerOf } from "./image-fixtures.ts";
import { DNS_SERVER, SITE, startInternet } from "./internet.ts";
import { startRegistry } from "./registry.ts";

export const MIRROR_SETTINGS = { BROOD_REGISTRY_MIRRORS: "http://site.test:5000", BROOD_DNS_SERVERS: DNS_SERVER };

/** It holds `stand-in`, which is like Docker's `busybox`. */
export async function startMirror() {
  await using undo = new AsyncDisposableStack();
  const internet = undo.adopt(await startInternet(), (internet) => internet.stop());
  const registry = undo.adopt(await startRegistry(), (registry) => registry.stop());
  await registry.push("library/stand-in", imageOf([layerOf(busyboxEntries())], { Env: ["PATH=/bin"] }));
  const front = internet.namespace.enter(() =>
    Deno.serve(
      { hostname: SITE, port: 5000, onListen() {} },
      ({ url, method, headers }) => registry.direct(new URL(url).pathname, { method, headers }),
    )
  );
  undo.defer(() => void front.shutdown());
  const running = undo.move();
  return { registry, stop: () => running.disposeAsync() };
}

const cgi = (script) => `#!/bin/sh\nprintf 'Content-Type: text/plain\\r\\n\\r\\n'\n${script}\n`;

/** `web`, published on port 8080, asks `store` by name for the next number of a count that is kept in memory. */
export const COMPOSE_STACK = {
  "compose.yaml": `
services:
  store:
    image: stand-in
    command: sh -c 'echo 0 >/dev/shm/count; mkdir -p /www/cgi-bin; cp /count /www/cgi-bin; chmod +x /www/*/*; exec httpd -f -h /www'
    volumes: ["./count:/count:ro"]
  web:
    build: .
    ports: ["8080:80"]
`,
  "Dockerfile":
    `FROM stand-in\nCOPY ask /www/cgi-bin/\nRUN chmod +x /www/cgi-bin/ask\nCMD ["httpd", "-f", "-h", "/www"]\n`,
  "count": cgi("read -r count </dev/shm/count; echo $((count + 1)) | tee /dev/shm/count"),
  "ask": cgi("wget -qO- http://store/cgi-bin/count"),
};
