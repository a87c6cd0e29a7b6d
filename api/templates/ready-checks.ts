import { TOOLS_MOUNT } from "../../vmm/index.ts";

export const BUSYBOX = `${TOOLS_MOUNT}/bin/busybox`;

/** The SDKs' ready checks call ss, curl and pgrep, which many images lack. Each stand-in knows that one call. */
const READY_CHECK_STAND_INS: readonly [start: string, program: string, body: string][] = [
  ["[ -n \"$(ss -Htuln sport = :", "ss", `${BUSYBOX} netstat -tuln | ${BUSYBOX} grep "$4 "`],
  [
    "curl -s -o /dev/null -w \"%{http_code}\" ",
    "curl",
    `${BUSYBOX} wget -S -O /dev/null "$6" 2>&1 | ${BUSYBOX} awk '/^ *HTTP/ { print $2; exit }'`,
  ],
  ["pgrep ", "pgrep", `${BUSYBOX} grep -Es -- "$1" /proc/[0-9]*/comm | ${BUSYBOX} grep .`],
];

export function withStandIns(readyCommand: string): string {
  const [, program, body] = READY_CHECK_STAND_INS.find(([start]) => readyCommand.startsWith(start)) ?? [];
  return program ? `command -v ${program} >/dev/null || ${program}() { ${body}; }\n${readyCommand}` : readyCommand;
}
