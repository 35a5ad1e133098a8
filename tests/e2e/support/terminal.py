"""terminal.py TEXT COMMAND...: print what COMMAND draws on a terminal, until it has shown TEXT."""

import contextlib
import fcntl
import os
import pty
import select
import signal
import struct
import sys
import termios

last, *command = sys.argv[1:]
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(command[0], command)
fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("HHHH", 60, 140, 0, 0))
drawn = b""
# Reading fails once the command has exited.
with contextlib.suppress(OSError):
    while select.select([terminal], [], [], 0.5 if last.encode() in drawn else 30)[0]:
        chunk = os.read(terminal, 65536)
        if not chunk:
            break
        drawn += chunk
os.kill(pid, signal.SIGKILL)
sys.stdout.buffer.write(drawn)
