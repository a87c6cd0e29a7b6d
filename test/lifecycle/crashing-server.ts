/** `brood serve`, except that it kills itself at the end of the Nth phase after N is written to the file `crash-at`. */
import { readSettings } from "../../cli/read-settings.ts";
import { serve } from "../../cli/serve.ts";
import { Trace } from "../../vmm/sys/trace.ts";

const settings = await readSettings({ env: Deno.env.toObject(), warn: console.error });
const countdown = `${settings.dataDir}/crash-at`;

Trace.prototype.mark = (phase) => {
  const left = Number(Deno.readTextFileSync(countdown));
  Deno.writeTextFileSync(countdown, String(Math.max(left - 1, 0)));
  if (left !== 1) return;
  console.log(`Crashing after ${phase}`);
  Deno.kill(Deno.pid, "SIGKILL");
};

Deno.writeTextFileSync(countdown, "0");
await serve(settings);
