import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { Signal } from "../../../openapi/generated/process_pb.ts";
import type { Guest } from "../guest.ts";

const LOGIN_SHELL = {
  cmd: "/bin/sh",
  args: ["-c", "exec \"$(command -v bash || echo sh)\" -l"],
  envs: { TERM: "xterm-256color" },
};

/** Shows a login shell in `element` until `signal` aborts, and says how the shell ended. */
export async function runShell(guest: Guest, element: HTMLElement, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  const terminal = openTerminal(element, signal);
  const pty = (): { size: { cols: number; rows: number } } => ({ size: { cols: terminal.cols, rows: terminal.rows } });
  for await (const response of guest.processes.start({ process: LOGIN_SHELL, pty: pty() }, { signal })) {
    const event = response.event?.event;
    if (event?.case === "end") return `The shell exited with ${event.value.exitCode}.`;
    // Waiting for the screen holds back a guest that prints without end.
    if (event?.case === "data") await new Promise<void>((done) => terminal.write(event.value.output.value ?? "", done));
    if (event?.case !== "start") continue;
    const process = { selector: { case: "pid", value: event.value.pid } } as const;
    terminal.onData(
      inOrder((text) =>
        guest.processes.sendInput({ process, input: { input: { case: "pty", value: new TextEncoder().encode(text) } } })
      ),
    );
    terminal.onResize(() => guest.processes.update({ process, pty: pty() }).catch(() => {}));
    signal.addEventListener(
      "abort",
      () => guest.processes.sendSignal({ process, signal: Signal.SIGKILL }).catch(() => {}),
    );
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
