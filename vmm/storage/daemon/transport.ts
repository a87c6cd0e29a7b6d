import { crc32 } from "node:zlib";
import type { SpaceReserve } from "../../layers/disk-space.ts";
import { messageOf } from "../../sys/errors.ts";
import { exists } from "../../sys/files-sync.ts";
import type { DaemonSettings, Hello } from "../protocol.ts";
import { declareIoFlusher } from "./ublk/capabilities.ts";
import { UblkDevices } from "./ublk/devices.ts";

const DEVICE_LIMIT_PATH = "/sys/module/ublk_drv/parameters/ublks_max";
const DEVICE_LIMIT = 65_536;

export interface Transport extends Pick<Hello, "diskTransport" | "whyNotUblk"> {
  ublk?: UblkDevices;
}

/** Disks that are on ublk already stay there, whatever the setting has become. */
export async function chooseTransport(
  { diskTransport, writableDir, runDir, number }: DaemonSettings,
  hasUblkDisks: boolean,
  reserve: SpaceReserve,
  warn: (message: string) => void,
): Promise<Transport> {
  if (diskTransport === "fuse" && !hasUblkDisks) return { diskTransport };
  try {
    const ublk = new UblkDevices(BigInt(crc32(writableDir)) << 32n | BigInt(crc32(runDir, number)), reserve, warn);
    raiseDeviceLimit();
    if (!hasUblkDisks) await ublk.probe();
    declareIoFlusher();
    return { ublk, diskTransport: diskTransport === "fuse" ? "fuse" : "ublk" };
  } catch (error) {
    const whyNotUblk = exists("/dev/ublk-control")
      ? messageOf(error)
      : "There is no /dev/ublk-control (modprobe ublk_drv)";
    if (diskTransport === "auto" && !hasUblkDisks) return { diskTransport: "fuse", whyNotUblk };
    throw new Error(`Cannot use ublk: ${whyNotUblk}`);
  }
}

/** Older kernels, Ubuntu 24.04's among them, stop at 64 devices. */
function raiseDeviceLimit(): void {
  try {
    if (Number(Deno.readTextFileSync(DEVICE_LIMIT_PATH)) >= DEVICE_LIMIT) return;
    Deno.writeTextFileSync(DEVICE_LIMIT_PATH, String(DEVICE_LIMIT));
  } catch {
    // It is fixed before Linux 6.7, and in most containers. A disk that gets no device is served through FUSE.
  }
}
