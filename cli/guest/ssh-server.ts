/**
 * An SSH server for one client on this machine, whose sessions are commands in a sandbox. So the image needs no sshd,
 * and the API key is the only credential.
 */
import { generateKeyPairSync } from "node:crypto";
import type { Duplex } from "node:stream";
import ssh2, { type Connection, type ServerChannel, type Session } from "ssh2";
import { TOOLS_MOUNT } from "../../envd/wire.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import type { Guest } from "./guest.ts";
import type { GuestProcess, TerminalSize } from "./process.ts";
import { joinPort, joinProcess } from "./streams.ts";

const FALLBACK_DIR = `${TOOLS_MOUNT}/fallback`;
const LOGIN_SHELL = ["/bin/bash", "-l"];
/** What `ssh` itself ends with when the fault is not the command's. */
const FAILURE_STATUS = 255;

/** Any duplex stream will do, though the library's types ask for a socket. */
type Socket = Parameters<ssh2.Server["injectSocket"]>[0];

/** Returns when the client has left and its sessions have been hung up on. */
export async function serveSsh(stream: Duplex, openAs: (user: string) => Promise<Guest>): Promise<void> {
  using undo = new DisposableStack();
  const channels = new Set<Promise<unknown>>();
  const track = (work: Promise<unknown>): void => {
    const settled: Promise<unknown> = work.catch(() => {}).finally(() => channels.delete(settled));
    channels.add(settled);
  };

  const client = await new Promise<Connection>((resolve) => {
    new ssh2.Server({ hostKeys: [newHostKey()] }, resolve).injectSocket(stream as Socket);
  });
  await new Promise<void>((resolve, reject) => {
    let guest: Guest;
    // A client that is done may just break the pipe.
    client.on("error", (error) => guest ? resolve() : reject(error)).on("close", resolve);
    stream.once("end", () => stream.destroy());
    client.on("authentication", (attempt) => {
      openAs(attempt.username).then((opened) => {
        guest = undo.use(opened);
        attempt.accept();
      }, reject);
    });
    client.on("session", (accept) => serveSession(guest, accept(), track));
    client.on("tcpip", (accept, _reject, { destIP, destPort }) => track(joinPort(guest, accept(), destPort, destIP)));
  }).finally(() => Promise.all(channels));
}

function serveSession(guest: Guest, session: Session, track: (work: Promise<unknown>) => void): void {
  const env: Record<string, string> = {};
  let size: TerminalSize | undefined;
  let running: GuestProcess | undefined;

  async function run(channel: ServerChannel, argv: string[]): Promise<void> {
    try {
      const { process, exitCode } = await joinProcess(guest, channel, { argv, env, size });
      running = process;
      channel.exit(await exitCode ?? FAILURE_STATUS);
    } catch (error) {
      channel.stderr.write(`brood: ${messageOf(error)}\r\n`);
      channel.exit(FAILURE_STATUS);
    }
    channel.end();
  }

  session.on("env", (accept, _reject, { key, val }) => {
    env[key] = val;
    accept?.();
  });
  session.on("pty", (accept, _reject, { term, cols, rows }) => {
    env.TERM = term || "xterm-256color";
    size = { cols: cols || 80, rows: rows || 24 };
    accept?.();
  });
  session.on("window-change", (_accept, _reject, { cols, rows }) => running?.resize({ cols, rows }));
  session.on("shell", (accept) => track(run(accept(), size ? [...LOGIN_SHELL, "-i"] : LOGIN_SHELL)));
  session.on("exec", (accept, _reject, { command }) => {
    const path = command.startsWith("rsync ") ? `PATH=$PATH:${FALLBACK_DIR}; ` : "";
    track(run(accept(), [...LOGIN_SHELL, "-c", path + command]));
  });
  session.on("subsystem", (accept, reject, { name }) => {
    if (name === "sftp") track(run(accept(), [`${FALLBACK_DIR}/sftp-server`]));
    else reject?.();
  });
}

/** It proves nothing, since the client is at the other end of a pipe. */
function newHostKey(): string {
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  return String(privateKey.export({ type: "sec1", format: "pem" }));
}
