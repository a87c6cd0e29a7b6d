import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import type { Guest } from "../guest.ts";

const LOGIN_SHELL = {
  cmd: "/bin/sh",
  args: ["-c", "exec \"$(command -v bash || echo sh)\" -l"],
  envs: { TERM: "xterm-256color" },
};

/** A sandbox has one such shell. It outlives the page, so that what was started in it runs on. */
const TAG = "brood-console";
const process = { selector: { case: "tag", value: TAG } } as const;

/** Shows the shell in `element` until `signal` aborts, and says how the shell ended. */
export async function runShell(guest: Guest, element: HTMLElement, signal: AbortSignal): Promise<string> {
  const { processes } = guest;
  const exists = (await processes.list({}, { signal })).processes.some(({ tag }) => tag === TAG);
  const terminal = openTerminal(element, signal);
  const resize = (cols: number, rows: number): Promise<unknown> =>
    processes.update({ process, pty: { size: { cols, rows } } }).catch(() => {});
  const size = { cols: terminal.cols, rows: terminal.rows };
  const responses = exists
    ? processes.connect({ process }, { signal })
    : processes.start({ process: LOGIN_SHELL, pty: { size }, tag: TAG }, { signal });
  for await (const response of responses) {
    const event = response.event?.event;
    if (event?.case === "end") return `The shell exited with ${event.value.exitCode}.`;
    // Waiting for the screen holds back a guest that prints without end.
    if (event?.case === "data") await new Promise<void>((done) => terminal.write(event.value.output.value ?? "", done));
    if (event?.case !== "start") continue;
    terminal.onData(
      inOrder((text) =>
        processes.sendInput({ process, input: { input: { case: "pty", value: new TextEncoder().encode(text) } } })
      ),
    );
    terminal.onResize(({ cols, rows }) => resize(cols, rows));
    // A change of size makes whatever is in the foreground draw itself again.
    if (exists) await resize(size.cols - 1, size.rows).then(() => resize(size.cols, size.rows));
  }
  return "The connection was closed.";
}

function openTerminal(element: HTMLElement, signal: AbortSignal): Terminal {
  const terminal = new Terminal({
    fontFamily: getComputedStyle(element).fontFamily,
    fontSize: 13,
    theme: { background: "#101216" },
    // A guest's links lead nowhere: it chooses both what they show and where they go.
    linkHandler: { activate() {} },
  });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(element);
  fit.fit();
  terminal.focus();
  terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => {
    if (key !== "Escape" || !shiftKey) return true;
    document.querySelector<HTMLElement>(".tabs [aria-current=page]")?.focus();
    return false;
  });
  const observer = new ResizeObserver(() => fit.fit());
  observer.observe(element);
  signal.addEventListener("abort", () => {
    observer.disconnect();
    terminal.dispose();
  });
  return terminal;
}

/** Requests can overtake one another, so what is typed during one goes in the next. A failure shows in the output. */
function inOrder(send: (text: string) => Promise<unknown>): (text: string) => void {
  let waiting = "";
  let sending: Promise<unknown> = Promise.resolve();
  return (text) => {
    waiting += text;
    sending = sending.then(() => {
      const next = waiting;
      waiting = "";
      return next && send(next).catch(() => {});
    });
  };
}
