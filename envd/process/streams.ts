/** The pipes or the terminal between envd and a command. */
import { Descriptor } from "../sys/descriptor.ts";
import { openFile } from "../sys/kernel-file.ts";
import { checked, libc, O_CLOEXEC, O_NOCTTY, O_NONBLOCK, O_RDWR } from "../sys/libc.ts";
import type { User } from "../users.ts";
import type { Channel } from "./output.ts";
import type { Stdio } from "./spawn.ts";

const F_SETFL = 4;
const TCGETS = 0x5401;
const TCSETS = 0x5402;
const IUTF8 = 0x4000;
const TIOCSWINSZ = 0x5414;
const TIOCGPTN = 0x80045430;
const TIOCSPTLCK = 0x40045431;
const TTY_GID = 5;

export interface TerminalSize {
  cols: number;
  rows: number;
}

/** envd's ends. */
export interface Streams {
  outputs: [Channel, Descriptor][];
  stdin?: Descriptor;
  terminal?: Descriptor;
}

/** Who closes what: `ours` if the command fails to start, `theirs` in any case. */
export interface Ends {
  ours: DisposableStack;
  theirs: DisposableStack;
}

export function openPipes(user: User, hasStdin: boolean, { ours, theirs }: Ends): [Streams, Stdio] {
  function openPipe(ourSide: 0 | 1): [Descriptor, number] {
    const fds = new Int32Array(2);
    checked("make a pipe", libc().pipe2(fds, O_CLOEXEC));
    const theirFd = theirs.adopt(fds[1 - ourSide], libc().close);
    libc().fcntl(fds[ourSide], F_SETFL, O_NONBLOCK);
    // Only its owner may open a pipe again, as `> /dev/stderr` does.
    libc().fchown(theirFd, user.uid, user.gid);
    return [ours.use(new Descriptor(fds[ourSide])), theirFd];
  }
  const [stdin, stdinFd] = hasStdin ? openPipe(1) : [undefined, "/dev/null"];
  const [stdout, stdoutFd] = openPipe(0);
  const [stderr, stderrFd] = openPipe(0);
  return [{ stdin, outputs: [["stdout", stdout], ["stderr", stderr]] }, [stdinFd, stdoutFd, stderrFd]];
}

export function openTerminal(user: User, size: TerminalSize, { ours, theirs }: Ends): [Streams, Stdio] {
  const terminal = ours.use(new Descriptor(openFile("/dev/ptmx", O_RDWR | O_NOCTTY | O_NONBLOCK)));
  const number = new Uint32Array(1);
  checked("unlock a terminal", libc().ioctl(terminal.fd, TIOCSPTLCK, number));
  checked("name a terminal", libc().ioctl(terminal.fd, TIOCGPTN, number));
  resizeTerminal(terminal, size);
  useUtf8(terminal);
  const path = `/dev/pts/${number[0]}`;
  libc().fchown(theirs.adopt(openFile(path, O_RDWR | O_NOCTTY), libc().close), user.uid, TTY_GID);
  return [{ terminal, outputs: [["pty", terminal]] }, [path, 0, 0]];
}

/** Otherwise a backspace in a line that is being read erases one byte of a character. */
function useUtf8({ fd }: Descriptor): void {
  // The kernel's `struct termios`, which begins with the input flags.
  const settings = new Uint32Array(9);
  checked("read a terminal's settings", libc().ioctl(fd, TCGETS, settings));
  settings[0] |= IUTF8;
  checked("set a terminal up", libc().ioctl(fd, TCSETS, settings));
}

export function resizeTerminal(terminal: Descriptor, { cols, rows }: TerminalSize): void {
  checked("resize a terminal", libc().ioctl(terminal.fd, TIOCSWINSZ, Uint16Array.of(rows, cols, 0, 0)));
}
