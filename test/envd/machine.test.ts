/** A guest has what programs take for granted on Linux. */
import { expect, test } from "vitest";
import { encode } from "../../envd/sys/bytes.ts";
import { LONG, useGuest } from "./guest.ts";

const guest = useGuest();
const { sh } = guest;

test("base has the usual tools, and no systemd", async () => {
  const tools = "adduser file fusermount3 gpg make patch ping rsync ssh tmux wget";
  expect(await sh(`for tool in ${tools}; do command -v $tool >/dev/null || echo $tool; done`)).toBe("");
  expect(await sh("cat /proc/1/comm")).toBe("init\n");
});

test("the image's modprobe and ours both find the kernel's modules, which also load on demand", async () => {
  const script = `set -e; modprobe overlay; /.brood/bin/modprobe dummy; ip link add one type veth peer name other
    cut -d' ' -f1 /proc/modules`;
  expect((await sh(script, { user: "root" })).split("\n"))
    .toEqual(expect.arrayContaining(["overlay", "dummy", "veth", "nfsv3"]));
});

test("devices and system files are as on Debian", async () => {
  const script = `set -e; : <>/dev/fuse; : <>/dev/net/tun; grep -c mqueue /etc/mtab; hostname | cmp - /etc/hostname
    cat /proc/sys/vm/max_map_count`;
  expect(await sh(script)).toBe("1\n1048576\n");
});

test("text is UTF-8 to commands, and to a terminal's line editing", async () => {
  expect(await sh("printf 'é✓' | wc -m")).toBe("2\n");
  const { pty, files } = guest.sandbox;
  const terminal = await pty.create({ cols: 80, rows: 24, onData() {}, ...LONG });
  await pty.sendInput(terminal.pid, encode(": >ready; head -n 1 >typed; exit\n"));
  await sh("until [ -e ready ]; do sleep 0.1; done");
  await pty.sendInput(terminal.pid, encode("a✓\x7fb\n"));
  await terminal.wait();
  expect(await files.read("typed")).toBe("ab\n");
});
