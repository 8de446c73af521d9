"""The ways in which programs add to a file. None of them knows about retentiond."""

import os
import time
from contextlib import suppress


def reopening(path, lines, pause):
    for line in lines:
        with open(path, "ab", buffering=0) as stream:
            stream.write(line)
        pause()


def holding(path, lines, pause):
    with open(path, "ab", buffering=0) as stream:
        for line in lines:
            pause()
            stream.write(line)
    pause()


def holding_an_offset(path, lines, pause):
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "wb", buffering=0) as stream:
        stream.seek(0, os.SEEK_END)
        for line in lines:
            stream.write(line)
            time.sleep(0.001)
    pause()


def truncating(path, lines, pause):
    # What it reads it writes back, so any damage stays to be found at the end.
    for line in lines:
        content = _content(path) + line
        with open(path, "wb", buffering=0) as stream:
            stream.write(content[: len(content) // 2])
            time.sleep(0)
            stream.write(content[len(content) // 2 :])
        pause()


def renaming(path, lines, pause):
    for line in lines:
        draft = path.with_suffix(".tmp")
        draft.write_bytes(_content(path) + line)
        draft.chmod(0o640)
        draft.replace(path)
        pause()


WRITERS = [reopening, holding, holding_an_offset, truncating, renaming]


def _content(path):
    with suppress(FileNotFoundError):
        return path.read_bytes()
    return b""
