import { messageOf } from "../../vmm/sys/errors.ts";
import { type Deployment, type Installation, replaceFile } from "./installation.ts";

export interface Service {
  /** Starts the selected deployment in place of whatever runs, leaving the sandboxes running. */
  replaceServer(): Promise<void>;
  /** Rejects, saying why, if the server does not become healthy. */
  waitUntilHealthy(deployment: Deployment): Promise<void>;
  /** Whether the server is running this release now, and is healthy. */
  isServing(deployment: Deployment): Promise<boolean>;
  stop(): Promise<void>;
}

export async function isUpToDate(wanted: Deployment, installation: Installation, service: Service): Promise<boolean> {
  const records = [await installation.selected(), await installation.lastHealthy()];
  return records.every((record) => record?.release === wanted.release && record.settings === wanted.settings)
    && await service.isServing(wanted);
}

/** Puts `wanted` in service. If it is unhealthy, the last healthy deployment is put back, and this rejects. */
export async function rollOut(
  wanted: Deployment,
  installation: Installation,
  service: Service,
  say: (message: string) => void,
): Promise<void> {
  const activate = async (deployment: Deployment) => {
    await installation.select(deployment);
    await service.replaceServer();
    await service.waitUntilHealthy(deployment);
  };
  const fallback = await installation.lastHealthy();
  try {
    await activate(wanted);
  } catch (error) {
    say(`${wanted.release} is not healthy: ${messageOf(error)}`);
    if (!fallback) {
      await service.stop();
      throw new Error("There is no earlier deployment to go back to, so the service is stopped.");
    }
    if (wanted.settings !== fallback.settings) {
      await replaceFile(`${installation.settingsPath}.rejected`, wanted.settings, 0o600);
      say(`The settings that were tried are kept in ${installation.settingsPath}.rejected`);
    }
    say(`Rolling back to ${fallback.release}`);
    await activate(fallback).catch((cause) => {
      throw new Error(`Rolled back to ${fallback.release}, which is not healthy either: ${messageOf(cause)}`);
    });
    throw new Error(`Rolled back to ${fallback.release}, which is serving.`);
  }
  await installation.markHealthy(wanted);
  const removed = await installation.pruneReleases([wanted.release, fallback?.release ?? ""]);
  if (removed.length > 0) say(`Removed old releases: ${removed.join(", ")}`);
}
