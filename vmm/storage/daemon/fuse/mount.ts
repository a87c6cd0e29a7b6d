import { checked, cString, libcFunctions } from "../../../sys/libc.ts";

const libc = libcFunctions({
  mount: { parameters: ["buffer", "buffer", "buffer", "u64", "buffer"], result: "i32" },
  umount2: { parameters: ["buffer", "i32"], result: "i32" },
});

const NO_SUID_DEV_ATIME = 2n | 4n | 1024n;
const MNT_DETACH = 2;

/** `fd` is an open /dev/fuse. Its server must never touch the mount: it would wait for itself. */
export function mountFuse(fd: number, mountPoint: string): void {
  const options = cString(`fd=${fd},rootmode=40000,user_id=0,group_id=0,allow_other`);
  const result = libc().mount(cString("brood"), cString(mountPoint), cString("fuse"), NO_SUID_DEV_ATIME, options);
  checked(`mount FUSE on ${mountPoint}`, result);
}

/** Does nothing if there is no mount. Works on one whose server is gone. */
export function unmountFuse(mountPoint: string): void {
  while (libc().umount2(cString(mountPoint), MNT_DETACH) === 0);
}
