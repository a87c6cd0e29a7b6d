/** What a server has made on the host, seen from outside it. */
import { ifExists, namesIn } from "../../vmm/sys/files.ts";
import { mountPoints } from "../../vmm/sys/mounts.ts";
import { run } from "../../vmm/sys/run.ts";

/** The processes that work in, or are told of, the server's directories. */
export async function processesOf({ dataDir, runDir }) {
  const found = [];
  for (const pid of (await namesIn("/proc")).filter((name) => /^\d+$/.test(name))) {
    const cwd = await Deno.readLink(`/proc/${pid}/cwd`).catch(() => "");
    const command = (await Deno.readTextFile(`/proc/${pid}/cmdline`).catch(() => "")).replaceAll("\0", " ");
    const cgroups = await Deno.readTextFile(`/proc/${pid}/cgroup`).catch(() => "");
    const isVm = cgroups.includes(`/brood-${runDir.split("/").at(-1)}/`) && command !== "";
    if (isVm || cwd.startsWith(`${dataDir}/`) || command.includes(runDir)) {
      found.push({ pid: Number(pid), command, isVm });
    }
  }
  return found;
}

/** Each VM with a guest in it, by sandbox id. */
export async function vmsOf(server) {
  const vms = new Map();
  for (const jail of await namesIn(`${server.runDir}/cells`)) {
    const record = await ifExists(Deno.readTextFile(`${server.runDir}/cells/${jail}/machine.json`));
    if (record) vms.set(JSON.parse(record).identity.sandboxId, { jail, pid: JSON.parse(record).pid });
  }
  return vms;
}

export async function cgroupsOf({ instanceId }) {
  const found = await run([
    "find",
    "/sys/fs/cgroup",
    "-ignore_readdir_race",
    "-type",
    "d",
    "-path",
    `*/brood-${instanceId}*`,
  ])
    .catch(() => cgroupsOf({ instanceId }).then((dirs) => dirs.join("\n")));
  return found.split("\n").filter(Boolean).sort();
}

/** All that a sandbox adds while it lives. A namespace shows as the host's end of its veth. */
export async function footprintOf(server) {
  const links = JSON.parse(await run(["ip", "-json", "link"])).map((link) => link.ifname);
  return {
    vms: (await processesOf(server)).filter(({ isVm }) => isVm).length,
    cgroups: await cgroupsOf(server),
    jails: await namesIn(`${server.runDir}/cells`),
    links: links.filter((name) => name.includes(server.instanceId)),
    mounts: (await mountPoints()).filter((point) => point.startsWith(server.runDir)),
    writable: await namesIn(`${server.dataDir}/writable`),
  };
}

/** Descriptors other than sockets and pipes, whose number follows the clients and not the sandboxes. */
export async function openFilesOf(pid) {
  const targets = await Promise.all(
    (await namesIn(`/proc/${pid}/fd`)).map((fd) => Deno.readLink(`/proc/${pid}/fd/${fd}`).catch(() => "")),
  );
  return { files: targets.filter((target) => /^(\/|net:)/.test(target)).length, all: targets.length };
}

/** The data directory, less the database and what the storage daemon has learnt about guests' first reads. */
export async function storedBytesOf({ dataDir }) {
  return parseInt(
    await run(["du", "--summarize", "--block-size=1", "--exclude=postgres", "--exclude=*.working-set", dataDir]),
  );
}

/** Runs SQL in the server's private database, and returns the rows. */
export async function query({ dataDir }, text, ...values) {
  const { default: postgres } = await import("postgres");
  const sql = postgres({ host: `${dataDir}/postgres`, port: 5432, username: "brood", database: "postgres", max: 1 });
  try {
    return [...await sql.unsafe(text, values)];
  } finally {
    await sql.end();
  }
}

export async function newestManifestOf(server) {
  return (await query(server, "select manifest from snapshots order by created_at desc limit 1"))[0].manifest;
}
