/** The server of the `code-interpreter-v1` template. It listens once Python is warm, which is when it is captured. */
import { ENVD_PORT } from "../wire.ts";
import { createApp, type ReadSandboxEnv } from "./app.ts";
import { Contexts } from "./contexts.ts";
import { CODE_INTERPRETER_PORT } from "./protocol.ts";

/** Asked each time, since a restore or a fork changes both the variables and the token. */
const readSandboxEnv: ReadSandboxEnv = async (accessToken) => {
  const headers = { "X-Access-Token": accessToken ?? "" };
  const response = await fetch(`http://127.0.0.1:${ENVD_PORT}/envs`, { headers });
  const body = await response.json();
  if (!response.ok && response.status !== 401) throw new Error(`envd answered ${response.status}`);
  return response.ok ? body : undefined;
};

if (import.meta.main) {
  const contexts = new Contexts();
  await contexts.defaultFor("python").warmUp();
  contexts.defaultFor("javascript");
  Deno.serve({ port: CODE_INTERPRETER_PORT, onListen() {} }, createApp(contexts, readSandboxEnv).fetch);
}
