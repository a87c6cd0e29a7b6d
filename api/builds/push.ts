import type { Schemas } from "../../openapi/client.ts";
import { DIGEST, formatReference, parseReference } from "../../vmm/images/reference.ts";
import { privateRegistryUrl, pushAddress } from "../../vmm/images/registry/policy.ts";
import { pushDisk } from "../../vmm/images/registry/push.ts";
import { layersOf, parseManifest } from "../../vmm/snapshots/manifest.ts";
import type { Caller } from "../auth.ts";
import { ApiError } from "../errors.ts";
import type { Services } from "../services.ts";
import { resolveTemplate } from "../templates/resolve.ts";
import { flushDisk } from "./base.ts";
import { openWorkspace } from "./job.ts";

/** Publishes the disk of any template that the team could start. */
export async function pushTemplate(
  services: Services,
  { teamId, admin }: Caller,
  templateName: string,
  { image, username, password = "" }: Schemas["TemplatePushRequest"],
): Promise<Schemas["PushedTemplate"]> {
  const { host, builder } = services;
  const { registries } = builder.settings;
  const reference = parseReference(image);
  if (DIGEST.test(reference.version)) throw new ApiError(400, "An image is pushed to a tag, not to a digest");
  const address = pushAddress(registries, reference, username ? { username, password } : undefined);
  const { manifest: stored, template } = await resolveTemplate(services, teamId, templateName);
  // Such a registry may trust the server's address, and hold the images of other teams.
  if (privateRegistryUrl(registries, reference.registry) && !admin) {
    throw new ApiError(403, "Pushing to one of the operator's private registries needs an admin key");
  }
  builder.assertRoomFor(teamId);

  const manifest = parseManifest(stored);
  using hold = host.layers.hold(layersOf(manifest));
  const digest = await builder.run(Symbol(), teamId, async (signal) => {
    const { disk } = await flushDisk({ services, teamId, templateId: template.id, hold, signal }, manifest);
    await using workspace = await openWorkspace({ services, hold, signal }, () => {});
    const target = { address, tag: reference.version };
    return await pushDisk({ stack: disk.layers, sizeBytes: disk.sizeBytes }, manifest.defaults, target, workspace);
  });
  return { image: formatReference(reference), digest };
}
