"""Runs a command on a new terminal of 80x24 and relays it through stdin and stdout. SIGUSR1 resizes it to 132x43.

At the end it prints whether the command left the terminal as it found it, and exits with the command's status.
"""

import fcntl, os, pty, select, signal, struct, sys, termios


def resize(columns, rows):
    fcntl.ioctl(master, termios.TIOCSWINSZ, struct.pack("HHHH", rows, columns, 0, 0))


master, slave = pty.openpty()
resize(80, 24)
modes = termios.tcgetattr(master)
signal.signal(signal.SIGUSR1, lambda *_: resize(132, 43))
pid = os.fork()
if pid == 0:
    os.login_tty(slave)
    os.execvp(sys.argv[1], sys.argv[1:])
os.close(slave)

try:
    while True:
        for source in select.select([0, master], [], [])[0]:
            data = os.read(source, 65536)
            if not data:
                raise SystemExit("The test went away")
            os.write(master if source == 0 else 1, data)
except OSError:
    pass  # The terminal's last user has gone.
print("[terminal restored]" if termios.tcgetattr(master) == modes else "[terminal changed]")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
