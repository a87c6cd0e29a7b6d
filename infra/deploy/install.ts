/** The half of a deploy that runs on the host, as root, from the unpacked release. */
import { existsSync } from "node:fs";
import type { Settings } from "../../cli/settings.ts";
import { parseEnvFile } from "../../cli/text-files.ts";
import { SERVING_PACKAGES } from "../../vmm/assets/packages.ts";
import { fillCacheForServing } from "../../vmm/assets/serving.ts";
import { ensureSystemPackages, missingPackages } from "../../vmm/assets/system-packages.ts";
import { formatFindings, runChecks } from "../../vmm/doctor/doctor.ts";
import { whyNoHardwareKvm } from "../../vmm/hypervisor/kvm.ts";
import { messageOf } from "../../vmm/sys/errors.ts";
import { packageFile } from "../../vmm/sys/package-files.ts";
import { configureHost } from "./host-config.ts";
import { type Deployment, Installation } from "./installation.ts";
import { RELEASE_NAME_FILE } from "./release.ts";
import { isUpToDate, rollOut } from "./rollout.ts";
import { NEW_SETTINGS_FILE, parseSettings, withSettings } from "./settings-file.ts";
import { SystemdService } from "./systemd-service.ts";

export interface InstallRequest {
  dryRun: boolean;
  /** Changes to the host's settings file. */
  settings: Record<string, string>;
  healthTimeoutMs: number;
}

const LOCK_PATH = "/run/lock/brood-deploy.lock";

/** Output is dropped once the terminal has gone, since a deploy must finish, or roll back, even so. */
function say(message: string): void {
  try {
    console.error(`[deploy] ${message}`);
  } catch {
    // Nobody is left to tell.
  }
}

async function install(request: InstallRequest): Promise<void> {
  using lock = await Deno.open(LOCK_PATH, { create: true, write: true, mode: 0o600 });
  if (!await lock.tryLock(true)) throw new Error("Another deploy is running on this host.");
  const installation = new Installation();
  const service = new SystemdService(request.healthTimeoutMs);
  const selected = await installation.selected();
  const wanted: Deployment = {
    release: await Deno.readTextFile(packageFile(RELEASE_NAME_FILE)),
    settings: withSettings(selected.settings ?? NEW_SETTINGS_FILE, request.settings),
  };
  const settings = await parseSettings(wanted.settings, say);
  // The service will have them from that file, and the steps below need them too.
  for (const [name, value] of Object.entries(parseEnvFile(wanted.settings, "The settings"))) {
    if (/^(https?|no)_proxy$/i.test(name)) Deno.env.set(name, value);
  }
  const { dataDir, cacheDir } = settings;
  await refuseUnfitHost(settings);

  const step = async (description: string, action: () => Promise<void>) => {
    say(request.dryRun ? `Would ${description}` : `Going to ${description}`);
    if (!request.dryRun) await action();
  };
  const missing = missingPackages(SERVING_PACKAGES);
  if (missing.length > 0) await step(`install ${missing.join(" ")}`, () => ensureSystemPackages(SERVING_PACKAGES, say));
  await step("load the kernel modules and tune the host, now and at each boot", () => configureHost(say));
  // All that is slow happens while the old server still serves.
  await step(`make what ${cacheDir} lacks`, () => fillCacheForServing(settings, say));
  const findings = await runChecks({ dataDir, cacheDir, firecrackerPath: settings.firecracker });
  say(`Checks:\n${formatFindings(findings)}`);
  if (!request.dryRun && findings.some(({ status }) => status === "fail")) {
    throw new Error("A check failed, so the service is left as it was. Apply the remedy, then deploy again.");
  }

  const releaseDir = installation.releaseDir(wanted.release);
  if (!existsSync(releaseDir)) {
    await step(`copy the release to ${releaseDir}`, () => installation.addRelease(wanted.release, packageFile("")));
  }
  if (await isUpToDate(wanted, installation, service)) {
    say(`${wanted.release} is already serving with these settings`);
  } else {
    const change = selected.release ? `replace ${selected.release} with` : "install brood.service and start";
    await step(`${change} ${wanted.release}`, () => rollOut(wanted, installation, service, say));
  }
  if (request.dryRun) return;
  say("Brood is healthy. For clients on this host:");
  const args = ["env", "--data-dir", dataDir];
  await new Deno.Command(`${releaseDir}/infra/package/brood`, { args }).spawn().status;
}

async function refuseUnfitHost(settings: Settings): Promise<void> {
  if (!existsSync("/run/systemd/system")) {
    throw new Error("This host does not run systemd. Use the Docker image, or run `brood serve` in your own way.");
  }
  const fault = await whyNoHardwareKvm();
  if (fault && settings.hypervisor !== "qemu") {
    throw new Error(
      `This host has no hardware KVM: ${fault}. Emulation is slow and is no security boundary.\n`
        + "To deploy anyway, for a trial, add: --set BROOD_HYPERVISOR=qemu",
    );
  }
}

if (import.meta.main) {
  Deno.addSignalListener("SIGHUP", () => {});
  Deno.env.set("PATH", `${Deno.env.get("PATH")}:/usr/local/sbin:/usr/sbin:/sbin`);
  try {
    await install(JSON.parse(await Deno.readTextFile(Deno.args[0])));
  } catch (error) {
    say(messageOf(error));
    Deno.exit(1);
  }
}
