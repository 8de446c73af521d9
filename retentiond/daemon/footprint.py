"""Keeps glibc from holding on to memory that a large pass has finished with."""

import ctypes

_M_ARENA_MAX = -8
_libc = ctypes.CDLL(None)


def share_one_arena() -> None:
    """Each thread would otherwise keep its own high-water mark, and only one runs Python at a time anyway."""
    _libc.mallopt(_M_ARENA_MAX, 1)


def give_back() -> None:
    _libc.malloc_trim(0)
