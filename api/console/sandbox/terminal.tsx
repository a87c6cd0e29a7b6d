import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { Schemas } from "../../../openapi/client.ts";
import { messageOf } from "../format.ts";
import { Guest } from "../guest.ts";
import { Action } from "../parts/actions.tsx";

export function Terminal({ sandbox }: { sandbox: Schemas["SandboxDetail"] }): JSX.Element {
  const element = useRef<HTMLDivElement>(null);
  const [round, setRound] = useState(0);
  const [ending, setEnding] = useState("");
  useEffect(() => {
    const left = new AbortController();
    setEnding("");
    // xterm.js is larger than all the rest, so it is fetched only now.
    import("./shell.ts").then(({ runShell }) => runShell(new Guest(sandbox), element.current!, left.signal))
      .catch(messageOf).then((how) => left.signal.aborted || setEnding(how));
    return () => left.abort();
  }, [round]);
  return (
    <>
      <div class="shell" ref={element} />
      <div class="toolbar">
        <span class="dim" role="status">{ending || "Shift+Escape moves the keyboard out of the terminal."}</span>
        {ending && <Action run={() => setRound(round + 1)}>Connect again</Action>}
      </div>
    </>
  );
}
