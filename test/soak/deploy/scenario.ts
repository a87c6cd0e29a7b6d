/** Runs as root in the lab, whose only network is loopback. See systemd.ts. */
import { Sandbox } from "e2b";
import assert from "node:assert/strict";
import { parseEnvFile } from "../../../cli/text-files.ts";
import { packageFile } from "../../../vmm/sys/package-files.ts";
import { run } from "../../../vmm/sys/run.ts";

const [hypervisorSetting] = Deno.args;
const sh = async (script) => (await run(["sh", "-ec", script])).trim();
const passed = (what) => console.log(`PASSED at ${Math.round(performance.now() / 1000)} s: ${what}`);
const serverPid = () => sh("systemctl show --property=MainPID --value brood");
const vmPids = () => sh("pgrep '^(firecracker|qemu)' || true");

async function deploy(release, ...words) {
  const main = ["run", "--allow-all", "--config", packageFile("deno.json"), packageFile("infra/deploy/main.ts")];
  const args = [...main, "--from", `/srv/${release}.tar`, "--health-timeout=900", ...words];
  return (await new Deno.Command(Deno.execPath(), { args, stdin: "null" }).spawn().status).success;
}

async function allowSsh() {
  await sh(`
    ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
    install -D /root/.ssh/id_ed25519.pub /home/deployer/.ssh/authorized_keys
    echo "127.0.0.1 $(cat /etc/ssh/ssh_host_ed25519_key.pub)" > /root/.ssh/known_hosts
    systemctl start ssh systemd-user-sessions`);
}

try {
  await allowSsh();
  // With no spares, every hypervisor process is a sandbox's, and so must outlive an upgrade.
  assert(await deploy("first", "deployer@127.0.0.1", "--set", hypervisorSetting, "--set", "BROOD_SPARE_VMS=0"));
  const { E2B_API_URL, E2B_API_KEY } = parseEnvFile(await sh("cat /var/lib/brood/client.env"), "client.env");
  assert.equal(E2B_API_URL, "http://127.0.0.1:8080");
  const options = { apiUrl: E2B_API_URL, sandboxUrl: E2B_API_URL, apiKey: E2B_API_KEY, requestTimeoutMs: 600_000 };
  const sandbox = await Sandbox.create({ ...options, timeoutMs: 3_600_000 });
  const { pid } = await sandbox.commands.run("echo kept > note; exec sleep 9999", { background: true, timeoutMs: 0 });
  const assertIntact = async () => {
    const { stdout } = await sandbox.commands.run(`cat note /proc/${pid}/comm`, { timeoutMs: 600_000 });
    assert.equal(stdout, "kept\nsleep\n");
  };
  await assertIntact();
  const [firstServer, vms] = [await serverPid(), await vmPids()];
  assert(vms);
  passed("a deploy over SSH and sudo serves a sandbox");

  assert(await deploy("second"));
  assert.notEqual(await serverPid(), firstServer);
  await assertIntact();
  assert.equal(await vmPids(), vms);
  passed("an upgrade leaves the same VM running");

  assert(!await deploy("broken"));
  assert.match(await sh("readlink /opt/brood/current"), /-second$/);
  await assertIntact();
  assert.equal(await vmPids(), vms);
  passed("a broken release is rolled back, and the VM still runs");

  const secondServer = await serverPid();
  assert(await deploy("second"));
  assert.equal(await serverPid(), secondServer);
  passed("the same deploy again leaves the server alone");

  const listing = "ls -lR --full-time /etc/brood /etc/modules-load.d; ls -l /opt/brood /opt/brood/releases";
  const before = await sh(listing);
  assert(await deploy("first", "--dry-run", "--set", "BROOD_LISTEN=:9"));
  assert.deepEqual([await sh(listing), await serverPid()], [before, secondServer]);
  passed("a dry run changes nothing");

  await sh("systemctl stop brood");
  assert.equal(await sh("pgrep -l '^(firecracker|qemu|postgres)' || true"), "");
  await sh("systemctl start brood");
  while (await fetch(`${E2B_API_URL}/health`).then(({ status }) => status !== 204, () => true)) await sh("sleep 2");
  await Sandbox.connect(sandbox.sandboxId, options);
  await assertIntact();
  passed("a stop pauses the sandbox and ends everything, and it resumes after a start");
} catch (error) {
  console.error(error, await sh("journalctl --unit brood --lines=60 --output=cat"));
  Deno.exitCode = 1;
}
Deno.exit();
