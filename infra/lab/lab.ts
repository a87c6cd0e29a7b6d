import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { Cache } from "../../vmm/assets/cache.ts";
import { ENTRY_POINTS, packageFile } from "../../vmm/sys/package-files.ts";
import { run, shellQuote } from "../../vmm/sys/run.ts";
import { ensureLabImage, type LabImage } from "./image.ts";

export interface LabJob {
  /** Runs as root, with this process's directory, variables, input and output. */
  command: readonly string[];
  cacheDir: string;
  /** The directory that the lab sees as its root. It defaults to this machine's. */
  rootDir?: string;
  /** Boots with systemd as the first process. */
  systemd?: boolean;
  /** Directories whose changes outlive the lab. All other writes are thrown away. */
  shares?: readonly string[];
  memoryMiB?: number;
  /** Counted from the lab's start, not from the wait for its turn. */
  timeoutMinutes?: number;
}

const LOCK_PATH = "/run/lock/brood-lab.lock";
const SCRATCH_DISK_SIZE = "64G";
const SCRATCH_FORMAT = ["-q", "-t", "ext4", "-O", "^has_journal", "-N", "500000"];
const KERNEL_ARGUMENTS = "console=ttyS0 quiet panic=-1 reboot=t mitigations=off init_on_alloc=0 apparmor=0 audit=0";
/** An emulated machine is about this much slower than its host. Tests stretch their patience by it. */
const SLOWDOWN = 15;

const SYSTEMD_UNIT = `[Unit]
Wants=dbus.socket
[Service]
ExecStart=/bin/bash /run/lab/job.sh
`;

/**
 * Runs a command on an emulated machine that has KVM, ublk and cgroup v2, and returns its status.
 * The machine sees this one's files at their usual paths, and has no network device.
 */
export async function runInLab(job: LabJob): Promise<number> {
  const image = await ensureLabImage(new Cache(job.cacheDir, console.error));
  await using undo = new AsyncDisposableStack();
  undo.use(await waitForTurn());
  const dir = await Deno.makeTempDir({ prefix: "brood-lab-" });
  undo.defer(() => Deno.remove(dir, { recursive: true }));

  await warmDenoCache(join(dir, "deno"), job.command);
  await writeJob(job, join(dir, "job"), join(dir, "deno"));
  await run(["mke2fs", ...SCRATCH_FORMAT, join(dir, "scratch"), SCRATCH_DISK_SIZE]);
  const qemu = new Deno.Command("setpriv", {
    args: ["--pdeathsig", "KILL", "qemu-system-x86_64", ...qemuArguments(job, image, dir)],
    stdin: "piped",
    signal: AbortSignal.timeout((job.timeoutMinutes ?? 60) * 60_000),
  }).spawn();
  // QEMU takes the end of its input for a hang-up, after which the lab could not write.
  const input = new AbortController();
  Deno.stdin.readable.pipeTo(qemu.stdin, { preventClose: true, signal: input.signal }).catch(() => {});
  const { signal } = await qemu.status;
  input.abort();

  const status = await Deno.readTextFile(join(dir, "job/status")).catch(() => undefined);
  if (status) return Number(status);
  const kernelLog = await Deno.readTextFile(join(dir, "console")).catch(() => "");
  throw new Error(`The lab ${signal ? "ran out of time" : "crashed"}. Its console ends:\n${kernelLog.slice(-6000)}`);
}

/** Each lab takes a whole core, and several at once would all miss their deadlines. */
async function waitForTurn(): Promise<Deno.FsFile> {
  const lock = await Deno.open(LOCK_PATH, { create: true, write: true });
  if (!await lock.tryLock(true)) {
    console.error("Another lab is running on this machine: waiting for it to end.");
    await lock.lock(true);
  }
  return lock;
}

/** TypeScript is translated here, where that is fast. This machine's own cache may change under the lab. */
async function warmDenoCache(denoDir: string, command: readonly string[]): Promise<void> {
  const named = command.filter((word) => word.endsWith(".ts") && existsSync(word));
  const entries = [...Object.values(ENTRY_POINTS).map(packageFile), ...named];
  // A module with an error will report it when it is run.
  await run([Deno.execPath(), "cache", "--no-check", ...entries], { env: { DENO_DIR: denoDir } }).catch(() => {});
}

async function writeJob(job: LabJob, dir: string, denoDir: string): Promise<void> {
  const { BROOD_TEST_ISOLATED: _, ...inherited } = Deno.env.toObject();
  const variables = { ...inherited, DENO_DIR: denoDir, TMPDIR: "/var/tmp", BROOD_TEST_SLOWDOWN: String(SLOWDOWN) };
  const words = [...Object.entries(variables).map(([name, value]) => `${name}=${value}`), ...job.command];
  const cwd = job.rootDir ? "/" : Deno.cwd();
  const files = {
    "job.sh": await Deno.readTextFile(packageFile("infra/lab/job.sh")),
    "command.sh": `cd ${shellQuote(cwd)} && exec env -i ${words.map(shellQuote).join(" ")}\n`,
    "shares": (job.shares ?? []).map((path) => `${resolve(path)}\n`).join(""),
    ...job.systemd && { "brood-lab.service": SYSTEMD_UNIT },
  };
  await Deno.mkdir(dir);
  for (const [name, text] of Object.entries(files)) await Deno.writeTextFile(join(dir, name), text);
}

function qemuArguments(job: LabJob, image: LabImage, dir: string): string[] {
  const share = (tag: string, path: string, access: string) => [
    "-virtfs",
    `local,mount_tag=${tag},path=${path.replaceAll(",", ",,")},security_model=none,multidevs=remap,${access}`,
  ];
  return [
    // EPYC has SVM and nested paging. A second CPU on a thread of its own would crash the kernel as it patches itself.
    ["-M", "q35", "-accel", "tcg,thread=single", "-cpu", "EPYC,check=off", "-smp", "1"],
    // No -icount, though it would help on a busy host: with it, guests of the lab get interrupts twice, and deadlock.
    ["-m", String(job.memoryMiB ?? 8192), "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot"],
    ["-kernel", image.kernelPath, "-initrd", image.initramfsPath],
    // QEMU 7.2 emulates cmpxchg16b wrongly, so the kernel is told to do without it.
    ["-append", `${KERNEL_ARGUMENTS} clearcpuid=cx16`],
    ["-serial", `file:${join(dir, "console")}`],
    ["-chardev", "stdio,id=job", "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=job"],
    ["-drive", `file=${join(dir, "scratch")},format=raw,if=virtio,cache=unsafe,discard=unmap`],
    share("outer", resolve(job.rootDir ?? "/"), "readonly=on"),
    share("modules", image.modulesDir, "readonly=on"),
    share("job", join(dir, "job"), "readonly=off"),
    ...(job.shares ?? []).map((path, index) => share(`share${index}`, resolve(path), "readonly=off")),
  ].flat();
}
