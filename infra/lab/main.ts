import { Command } from "commander";
import { cacheDirFromEnv } from "../../vmm/assets/cache.ts";
import { whyNoHardwareKvm } from "../../vmm/hypervisor/kvm.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { runInLab } from "./lab.ts";

interface Flags {
  root?: string;
  systemd?: boolean;
  share?: string[];
  memory?: number;
  timeout?: number;
}

function inLab(command: string[], { root, systemd, share, memory, timeout }: Flags): Promise<number> {
  const machine = { rootDir: root, systemd, shares: share, memoryMiB: memory };
  return runInLab({ command, cacheDir: cacheDirFromEnv(), timeoutMinutes: timeout, ...machine });
}

/** A host that has all that the lab would add needs no lab. */
async function runLabTests(vitestArguments: string[], flags: Flags): Promise<number> {
  const vitest = [Deno.execPath(), "run", "--allow-all", packageFile("node_modules/vitest/vitest.mjs"), "run"];
  const config = ["--config", packageFile("test/lab/vitest.config.ts"), "--configLoader", "native", "--no-cache"];
  const [isolate, ...args] = [packageFile("test/isolate"), ...vitest, ...config, ...vitestArguments];
  const hasUblk = async () => (await new Deno.Command("modprobe", { args: ["ublk_drv"] }).output()).success;
  if (await whyNoHardwareKvm() !== undefined || !await hasUblk()) return await inLab([isolate, ...args], flags);
  return (await new Deno.Command(isolate, { args }).spawn().status).code;
}

function withLabFlags(command: Command): Command {
  return command
    .option("--root <dir>", "boot from this directory, not from this machine's root")
    .option("--systemd", "boot with systemd")
    .option("--share <dir>", "let writes to this directory through", (dir, dirs?: string[]) => [...dirs ?? [], dir])
    .option("--memory <MiB>", "the lab's memory (default 8192)", Number)
    .option("--timeout <minutes>", "end the lab after this long (default 60)", Number)
    .passThroughOptions();
}

if (import.meta.main) {
  const program = new Command("lab").enablePositionalOptions();
  withLabFlags(program.command("run"))
    .description("Run a command on an emulated host that has KVM, ublk and cgroup v2")
    .argument("[command...]", "the command", ["bash", "-i"])
    .action(async (command: string[], flags: Flags) => Deno.exit(await inLab(command, flags)));
  withLabFlags(program.command("test"))
    .description("Run the tests that need KVM or ublk: here if this host has both, else in the lab")
    .argument("[vitest arguments...]")
    .allowUnknownOption()
    .action(async (args: string[], flags: Flags) => Deno.exit(await runLabTests(args, flags)));
  await program.parseAsync().catch((error) => {
    console.error(messageOf(error));
    Deno.exit(1);
  });
}
