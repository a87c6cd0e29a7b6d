/** One command, run in many sandboxes. */
import pMap from "p-map";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { type Schemas, unwrap } from "../../../openapi/client.ts";
import { messageOf, plural } from "../format.ts";
import { type CommandResult, Guest } from "../guest.ts";
import { Field, Form } from "../parts/actions.tsx";
import { Card, Empty, Labels, SandboxLink } from "../parts/page.tsx";
import { api } from "../session.ts";
import { pathOf } from "./lifecycle.tsx";

/** Of the browser's six connections, some are left for the tree. */
const AT_ONCE = 4;

interface Outcome extends Partial<CommandResult> {
  sandbox: Schemas["ListedSandbox"];
  failure?: string;
}

export function Comparison({ leaves }: { leaves: Schemas["ListedSandbox"][] }): JSX.Element {
  const [outcomes, setOutcomes] = useState<Outcome[]>([]);
  const runInAll = async ({ command }: Record<string, string>): Promise<void> => {
    setOutcomes(leaves.map((sandbox) => ({ sandbox })));
    await pMap(leaves, async (sandbox, at) => {
      const result = await runIn(sandbox.sandboxID, command).catch((error) => ({ failure: messageOf(error) }));
      setOutcomes((all) => all.with(at, { sandbox, ...result }));
    }, { concurrency: AT_ONCE });
  };
  return (
    <Card title="Compare">
      {leaves.length === 0 ? <Empty>No leaf is running.</Empty> : (
        <div class="toolbar">
          <Form verb={`Run in ${plural(leaves.length, "leaf", "leaves")}`} run={runInAll}>
            <Field label="Command" name="command" placeholder="git diff --stat" required />
          </Form>
        </div>
      )}
      <div class="outcomes">
        {outcomes.map(({ sandbox: { sandboxID, metadata }, exitCode, output, failure }) => (
          <article key={sandboxID}>
            <header>
              <SandboxLink id={sandboxID} />
              {exitCode !== undefined && (
                <span class="state" data-state={exitCode ? "failed" : "success"}>exit {exitCode}</span>
              )}
            </header>
            <div>
              <Labels of={metadata} />
            </div>
            {failure ? <p class="failure">{failure}</p> : <pre tabIndex={0}>{output ?? "Running…"}</pre>}
          </article>
        ))}
      </div>
    </Card>
  );
}

async function runIn(sandboxID: string, command: string): Promise<CommandResult> {
  return await new Guest(await unwrap(api.GET("/sandboxes/{sandboxID}", pathOf(sandboxID)))).run(command);
}
