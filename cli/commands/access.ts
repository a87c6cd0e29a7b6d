/** Commands that let other programs into a sandbox, through the API: ssh and port-forward. */
import type { Command } from "commander";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { resolve } from "node:path";
import process from "node:process";
import { Duplex } from "node:stream";
import { messageOf } from "../../vmm/sys/errors.ts";
import { entryCommand } from "../../vmm/sys/package-files.ts";
import { shellQuote } from "../../vmm/sys/run.ts";
import { CliError } from "../errors.ts";
import { openGuest } from "../guest/guest.ts";
import { joinPort } from "../guest/streams.ts";
import { examples, note } from "../output.ts";
import { openSession, resolveSandboxId } from "../session.ts";

const HOST_SUFFIX = ".brood";
/** The login name that stands for the template's own user. */
const DEFAULT_LOGIN = "default";
const CHECK_INTERVAL_MS = 5000;

const SSH_EXAMPLES = [
  "brood ssh k3x",
  "brood ssh root@k3x systemctl status",
  "brood ssh --config >> ~/.ssh/config && rsync -a src/ k3x.brood:src/",
];

export function addAccessCommands(program: Command): void {
  program.command("ssh")
    .description("log in to a sandbox with ssh, which needs no open port and nothing in the image")
    .argument("[sandbox]", "perhaps after USER@")
    .argument("[arguments...]", "for ssh: its options, then a command")
    .option("--config", `print the entry with which ssh, scp, rsync and editors reach SANDBOX${HOST_SUFFIX}`)
    .option("--stdio", "serve one client on standard input and output, as that entry's ProxyCommand")
    .passThroughOptions()
    .addHelpText("after", examples(...SSH_EXAMPLES))
    .action(ssh);

  program.command("port-forward")
    .description("make a sandbox's TCP ports reachable on this machine, until Ctrl-C")
    .argument("<sandbox>")
    .argument("<ports...>", "PORT, or LOCAL:REMOTE; a LOCAL of 0 takes any free port")
    .option("--address <address>", "the address to listen on", "127.0.0.1")
    .addHelpText("after", examples("brood port-forward k3x 5432", "brood port-forward k3x 8080:80 0:6379"))
    .action(portForward);
}

async function ssh(
  target: string | undefined,
  args: string[],
  { config, stdio }: { config?: boolean; stdio?: boolean },
  command: Command,
): Promise<void> {
  const { dataDir } = command.optsWithGlobals();
  const proxy = ["ssh", ...dataDir ? ["--data-dir", resolve(dataDir)] : [], "--stdio"];
  if (config) return console.log([`Host *${HOST_SUFFIX}`, ...sshOptions(["brood", ...proxy])].join("\n  "));
  if (!target) throw new CliError("Name a sandbox, or give --config");

  const [, user, prefix] = /^(?:(.*)@)?(.*?)(?:\.brood)?$/s.exec(target)!;
  const session = await openSession(command);
  const sandboxId = await resolveSandboxId(session, prefix);
  if (stdio) {
    const { serveSsh } = await import("../guest/ssh-server.ts");
    const stream = Duplex.from({ readable: process.stdin, writable: process.stdout } as unknown as Duplex);
    // ssh sends this as it leaves, when its sessions have yet to be hung up on.
    Deno.addSignalListener("SIGHUP", () => stream.destroy());
    await serveSsh(stream, (login) => openGuest(session, sandboxId, login === DEFAULT_LOGIN ? undefined : login));
    Deno.exit();
  }

  const options = [...user ? [`User ${user}`] : [], ...sshOptions([...entryCommand("main"), ...proxy])];
  const argv = [...options.flatMap((option) => ["-o", option]), sandboxId + HOST_SUFFIX, ...args];
  // Ctrl-C is for ssh to act on.
  Deno.addSignalListener("SIGINT", () => {});
  try {
    Deno.exitCode = (await new Deno.Command("ssh", { args: argv }).spawn().status).code;
  } catch (error) {
    throw new CliError(`Cannot run ssh: ${messageOf(error)}`, "Install OpenSSH's client, or use `brood connect`.");
  }
}

/** The server that ssh talks to is its own ProxyCommand, so there is no host key worth checking or keeping. */
function sshOptions(proxyCommand: string[]): string[] {
  const quoted = proxyCommand.map(shellQuote);
  return [
    `ProxyCommand ${quoted.join(" ").replaceAll("%", "%%")} %h`,
    `User ${DEFAULT_LOGIN}`,
    "StrictHostKeyChecking no",
    "UserKnownHostsFile /dev/null",
    "LogLevel ERROR",
  ];
}

async function portForward(
  prefix: string,
  ports: string[],
  { address }: { address: string },
  command: Command,
): Promise<void> {
  const mappings = ports.map(parseMapping);
  const session = await openSession(command);
  using guest = await openGuest(session, await resolveSandboxId(session, prefix));
  using undo = new DisposableStack();
  for (const { local, remote } of mappings) {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (socket) => {
      joinPort(guest, socket, remote).then(
        (wasOpen) => wasOpen || note(`Nothing listens on the sandbox's port ${remote}`),
        (error) => note(messageOf(error)),
      );
    });
    undo.defer(() => server.close());
    await once(server.listen(local, address), "listening").catch((error) => {
      throw new CliError(`Cannot listen on port ${local}: ${messageOf(error)}`, `Choose another: LOCAL:${remote}`);
    });
    console.log(`${address}:${(server.address() as AddressInfo).port} -> ${remote}`);
  }
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, CHECK_INTERVAL_MS));
    await guest.assertRunning();
  }
}

function parseMapping(text: string): { local: number; remote: number } {
  const [, given, port] = /^(?:(\d{1,5}):)?(\d{1,5})$/.exec(text) ?? [];
  const [local, remote] = [Number(given ?? port), Number(port)];
  if (local <= 65535 && remote >= 1 && remote <= 65535) return { local, remote };
  throw new CliError(`"${text}" is not PORT or LOCAL:REMOTE`, "A port is a number from 1 to 65535.");
}
