"""A hidden prompt that takes a whole paste. The usual one would keep its first line and silently drop the rest."""

import os
import select
import sys
import termios

_PASTE_PAUSE = 0.2


def read_hidden(label: str, limit: int) -> bytes:
    """From standard input, which must be a terminal."""
    terminal = sys.stdin.fileno()
    original, quiet = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    quiet[3] &= ~termios.ECHO
    try:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, quiet)
        print(f"{label}: ", end="", file=sys.stderr, flush=True)
        data = os.read(terminal, limit)
        # Out of line mode, a last line with no end can be read too.
        quiet[3] &= ~termios.ICANON
        termios.tcsetattr(terminal, termios.TCSANOW, quiet)
        while (
            len(data) < limit
            and select.select([terminal], [], [], _PASTE_PAUSE)[0]
            and (more := os.read(terminal, limit))
        ):
            data += more
    finally:
        termios.tcsetattr(terminal, termios.TCSAFLUSH, original)
    print(f"({len(data.strip().splitlines())} line(s) read)", file=sys.stderr)
    return data
