import { run } from "../../vmm/sys/run.ts";
import { pythonPath } from "./programs.ts";

/** Runs a script with E2B's Python SDK pointed at a test server, and gives what it printed. */
export function runPython(server, scriptPath, environment = "newest-sdk") {
  const settings = Object.entries(server.env).map(([name, value]) => `${name}=${value}`);
  return run(["env", ...settings, pythonPath(environment), scriptPath]);
}
