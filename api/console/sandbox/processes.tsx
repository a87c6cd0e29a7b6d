/** What runs and what listens in a guest. It is read from /proc, since an image need not have `ps` or `ss`. */
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Schemas } from "../../../openapi/client.ts";
import { bytes, milliseconds } from "../format.ts";
import { Guest } from "../guest.ts";
import { useLoad } from "../live.ts";
import { Action } from "../parts/actions.tsx";
import { Card, Loaded, Table } from "../parts/page.tsx";

const [PAGE_BYTES, TICK_MS] = [4096, 10];
const ENVD_PORTS = [49981, 49982, 49983];

interface GuestProcess {
  pid: number;
  command: string;
  state: string;
  cpuMs: number;
  residentBytes: number;
}

export function Processes({ sandbox }: { sandbox: Schemas["SandboxDetail"] }): JSX.Element {
  const [round, setRound] = useState(0);
  const found = useLoad(() => inspect(new Guest(sandbox)), [round], { isOnce: true });
  const urlOf = (port: number): string => `${location.protocol}//${port}-${sandbox.sandboxID}.${sandbox.domain}/`;
  return (
    <>
      <div class="toolbar">
        <Action run={() => setRound(round + 1)}>Refresh</Action>
      </div>
      <Loaded from={found}>
        {({ ports, processes }) => (
          <>
            <Card title="Ports">
              <Table
                rows={ports}
                empty="Nothing is listening."
                columns={{
                  Port: (port) => port,
                  Address: (port) => <a href={urlOf(port)} target="_blank" rel="noreferrer">{urlOf(port)}</a>,
                }}
              />
            </Card>
            <Card title="Processes">
              <Table
                rows={processes}
                empty="The guest shows no process."
                columns={{
                  "PID": ({ pid }) => pid,
                  "Command": ({ command }) => <code>{command}</code>,
                  "State": ({ state }) => state,
                  "CPU time": ({ cpuMs }) => milliseconds(cpuMs),
                  "Memory": ({ residentBytes }) => bytes(residentBytes),
                }}
              />
            </Card>
          </>
        )}
      </Loaded>
    </>
  );
}

async function inspect(guest: Guest): Promise<{ ports: number[]; processes: GuestProcess[] }> {
  const [{ output }, started] = await Promise.all([
    guest.run("exec cat /proc/[0-9]*/stat /proc/net/tcp /proc/net/tcp6 2>/dev/null"),
    guest.processes.list({}),
  ]);
  const commands = new Map(started.processes.map(({ pid, config }) => [pid, [config?.cmd, ...config?.args ?? []]]));
  const processes = [...output.matchAll(/^(\d+) \((.*)\) (.*)$/gm)].map(([, pid, name, rest]) => {
    // As proc_pid_stat(5) numbers them.
    const field = (number: number): number => Number(rest.split(" ")[number - 3]);
    const command = commands.get(Number(pid))?.join(" ") ?? name;
    const use = { cpuMs: (field(14) + field(15)) * TICK_MS, residentBytes: field(24) * PAGE_BYTES };
    return { pid: Number(pid), command, state: rest[0], ...use };
  });
  const listening = [...output.matchAll(/^ *\d+: \w+:([0-9A-F]{4}) \S+ 0A /gm)].map(([, hex]) => parseInt(hex, 16));
  return {
    ports: [...new Set(listening)].filter((port) => !ENVD_PORTS.includes(port)).sort((a, b) => a - b),
    // The kernel's threads have no memory of their own.
    processes: processes.filter(({ residentBytes }) => residentBytes > 0).sort((a, b) => a.pid - b.pid),
  };
}
