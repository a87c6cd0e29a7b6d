import { Sandbox } from "e2b";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { useSecretServer, withHeaders } from "../secrets/rig.ts";
import { PATIENT, sh } from "../support/guest.ts";
import { pythonPath } from "../support/programs.ts";

const rig = useSecretServer();

test("after a live update, the usual clients trust the certificate with no step by the user", async () => {
  const sandbox = await Sandbox.create(PATIENT);
  const packages = "cd \"$0\"/../lib/*/site-packages && tar -c --exclude=__pycache__ httpx httpcore h11 idna certifi";
  const archive = await new Deno.Command("sh", { args: ["-c", packages, dirname(pythonPath("newest-sdk"))] }).output();
  await sandbox.files.write("httpx.tar", new Blob([archive.stdout]));
  await sh(sandbox, "tar -xf httpx.tar");
  await sandbox.updateNetwork(withHeaders({ key: "value" }), PATIENT);
  const clients = {
    curl: "curl https://api.test/curl",
    git: "git ls-remote https://api.test/git",
    requests: `python3 -c 'from pip._vendor import requests; requests.get("https://api.test/requests")'`,
    httpx: `python3 -c 'import httpx; httpx.get("https://api.test/httpx")'`,
    pip: "pip download --retries 0 --disable-pip-version-check --index-url https://api.test/pip any",
    node: `node -e 'fetch("https://api.test/node")'`,
    npm: "npm ping --no-update-notifier --registry https://api.test/npm",
  };
  for (const [name, command] of Object.entries(clients)) {
    const printed = await sh(sandbox, `${command} 2>&1; true`);
    expect(rig.site.requests.find(({ path }) => path.startsWith(`/${name}`))?.headers.key, printed).toBe("value");
  }
}, 600_000);
