"""A program on a terminal of its own, with keys to press."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

from .program import wait_until


class Terminal:
    def __init__(self, command, env):
        self.ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 100, 0, 0))
        self.process = subprocess.Popen(
            [str(word) for word in command],
            env={**env, "TERM": "xterm"},
            stdin=theirs,
            stdout=theirs,
            cwd="/",
        )
        os.close(theirs)
        self.output = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.press("q")
        assert self.process.wait(20) == 0
        os.close(self.ours)

    def press(self, keys):
        os.write(self.ours, keys.encode())

    def screen(self):
        """The last page that was drawn, in which > begins a line that is marked."""
        while select.select([self.ours], [], [], 0.05)[0]:
            self.output += os.read(self.ours, 65536)
        page = self.output.decode(errors="replace").split("\x1b[1;1H")[-1].replace("\x1b[7m", ">")
        return re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]", "", re.sub(r"\x1b\[\d+;1H", "\n", page))

    def wait_for(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.screen()), pattern, 30).string
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen()}") from None
