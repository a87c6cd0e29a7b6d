import * as vmm from "../../vmm/index.ts";
import { ApiError, invalid } from "../errors.ts";
import type { Caller } from "../teams/teams.ts";
import { flushDisk } from "./base.ts";
import { type BuildParts, openWorkspace } from "./job.ts";

export interface PushRequest {
  image: string;
  username?: string;
  password?: string;
}

/** Publishes the disk of any template that the team could start. */
export async function pushTemplate(
  parts: BuildParts,
  { teamId, admin }: Caller,
  templateName: string,
  { image, username, password = "" }: PushRequest,
): Promise<{ image: string; digest: string }> {
  const { host, queue, templates, registries } = parts;
  const reference = vmm.parseReference(image);
  if (vmm.DIGEST.test(reference.version)) throw invalid("An image is pushed to a tag, not to a digest");
  const address = vmm.pushAddress(registries, reference, username ? { username, password } : undefined);
  const { manifest: stored, template } = await templates.resolve(teamId, templateName);
  // Such a registry may trust the server's address, and hold the images of other teams.
  if (vmm.privateRegistryUrl(registries, reference.registry) && !admin) {
    throw new ApiError("forbidden", "Pushing to one of the operator's private registries needs an admin key");
  }
  queue.assertRoomFor(teamId);

  const manifest = vmm.parseManifest(stored);
  using hold = host.layers.hold(vmm.layersOf(manifest));
  const digest = await queue.run(Symbol(), teamId, async (signal) => {
    const { disk } = await flushDisk({ parts, teamId, templateId: template.id, hold, signal }, manifest);
    await using workspace = await openWorkspace({ parts, hold, signal }, () => {});
    const target = { address, tag: reference.version };
    return await vmm.pushDisk({ stack: disk.layers, sizeBytes: disk.sizeBytes }, manifest.defaults, target, workspace);
  });
  return { image: vmm.formatReference(reference), digest };
}
