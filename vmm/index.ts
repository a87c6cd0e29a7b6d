/** All that the rest of Brood may use of a host, beside the plain helpers in `sys`. */
export { isSameSecret, isSignedWith, textAroundToken } from "../envd/signature.ts";
export {
  CONTROL_PORT,
  ENVD_PORT,
  ENVD_VERSION,
  type GuestDefaults,
  type GuestIdentity,
  TOOLS_MOUNT,
  TUNNEL_PORT,
} from "../envd/wire.ts";
export { ensureGuestAssets } from "./assets/ensure.ts";
export type { DiskAsset } from "./assets/guest-assets.ts";
export { SERVING_PACKAGES } from "./assets/packages.ts";
export { BUILDER } from "./assets/recipes/builder.ts";
export type { OperatorChoices, TemplateRecipe } from "./assets/recipes/recipe.ts";
export { fillCacheForServing } from "./assets/serving.ts";
export { ensureSystemPackages } from "./assets/system-packages.ts";
export { TemplateDisks } from "./assets/template-disks.ts";
export { BUILT_IN_TEMPLATES } from "./assets/templates.ts";
export { formatFindings, runChecks } from "./doctor/doctor.ts";
export { Host } from "./host.ts";
export { chooseHypervisor } from "./hypervisor/choose.ts";
export type { Shape } from "./hypervisor/hypervisor.ts";
export { isLocalImage, openDockerSave, openLocalImage, readRange } from "./images/archive.ts";
export { type ChainCache, DEFAULT_DISK_BYTES, diskOfImage } from "./images/convert.ts";
export type { Image } from "./images/image.ts";
export { privateRegistryUrl, pullAddress, pushAddress, type RegistryPolicy } from "./images/registry/policy.ts";
export { newManifestCache, openRegistryImage } from "./images/registry/pull.ts";
export { pushDisk } from "./images/registry/push.ts";
export { RegistryRelay, RELAY_PORT_SEPARATOR } from "./images/registry/relay.ts";
export { type Workspace, writeScratchFile } from "./images/workspace.ts";
export { type KeyPair, newAuthority } from "./interception/authority.ts";
export { parseValue, type Placeholder, type RuleOwner, type SiteHeaders } from "./interception/header-rules.ts";
export type { Credential } from "./interception/header-values.ts";
export type { Ending } from "./jails/ending.ts";
export { explainFullDisk, SpaceReserve } from "./layers/disk-space.ts";
export { isLayerId, type LayerId } from "./layers/layer-id.ts";
export type { Capture } from "./machines/capture.ts";
export { machineIdOf, MAX_DRIVES } from "./machines/drives.ts";
export { type GuestCommand, readInGuest, runInGuest, writeInGuest } from "./machines/guest-commands.ts";
export type { MachineHooks, SandboxInstance, StartingInstance } from "./machines/hooks.ts";
export { HOST_SERVICE_ADDRESS, serveToGuest } from "./machines/host-service.ts";
export type { Machine } from "./machines/machine.ts";
export { KERNEL_ARGUMENTS, type StartRequest } from "./machines/machines.ts";
export { withVariables } from "./machines/trust.ts";
export { MAX_SAMPLES, type UsageSample } from "./machines/usage-history.ts";
export { type EgressEntry, type EgressEvent, MAX_EGRESS_ENTRIES } from "./network/egress-log.ts";
export { parseEgressPolicy } from "./network/egress-policy.ts";
export {
  type CredentialSource,
  type EgressPolicy,
  MAX_SHARED_MOUNTS,
  NO_EGRESS,
  OPEN_EGRESS,
} from "./network/network.ts";
export { type NetworkOptions, openNetwork } from "./network/open-network.ts";
export { isAddressDenied, parseOperatorPolicy } from "./network/operator-policy.ts";
export type { SocksProxy } from "./network/proxies.ts";
export type { LocateVolume, SharedMount, VolumeAccess, VolumeRoute } from "./network/volume-gate.ts";
export type { ObjectStore, StoreOptions } from "./remote/object-store.ts";
export { openObjectStore } from "./remote/open-store.ts";
export { readAuthFile } from "./remote/registry/auth-file.ts";
export { type DenyList, GuardedHttp } from "./remote/registry/guarded-http.ts";
export {
  canonicalRegistry,
  DIGEST,
  formatReference,
  namesRegistry,
  parseReference,
} from "./remote/registry/reference.ts";
export type { Credentials } from "./remote/registry/session.ts";
export { LAYERS_PREFIX, readStoredFile, uploadLayer } from "./remote/stored-layers.ts";
export { hasJails, mountRunDir, removeRunDir } from "./run-dir.ts";
export { checkStoredData, type LayerCheck } from "./snapshots/check.ts";
export { type Collected, type LayerHold, LayerStore } from "./snapshots/layer-store.ts";
export {
  type AttachedDrive,
  imageManifest,
  layersOf,
  type Manifest,
  MANIFEST_VERSION,
  type Origin,
  parseManifest,
  READABLE_VERSIONS,
  type RootDisk,
  withDrives,
} from "./snapshots/manifest.ts";
export { bootedAs, isSameShape, sizeOf, whyCannotBecome, whyCannotGrowTo } from "./snapshots/sizes.ts";
export { openStorage } from "./storage/client/open-storage.ts";
export { type Ownership, VolumeContent, type VolumeEntry } from "./volumes/content.ts";
export { type FileServer, FileServers } from "./volumes/file-servers.ts";
export { createVolumeImage, removeVolumeImage, volumeImagePath } from "./volumes/images.ts";
