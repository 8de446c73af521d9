"""Failures that an operator can act on. Their messages never hold users' text."""

import os


class Problem(Exception):
    """A failure with a known cause, and what to do about it."""

    def __init__(self, reason: str, remedy: str = "", *, item: str | None = None) -> None:
        """`item` is the file at fault, where that is not the one that was being worked on."""
        super().__init__(f"{reason}; {remedy}" if remedy else reason)
        self.reason = reason
        self.remedy = remedy
        self.item = item


class UsageError(Problem):
    """The command or the config is wrong. Trying again will not help."""


class Deferred(Problem):
    """The action cannot be taken now, and nothing was changed."""


def describe(error: BaseException) -> str:
    """Name a failure without the message of an unknown exception, which could quote a file."""
    if isinstance(error, Problem):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" in {os.path.basename(trace.tb_frame.f_code.co_filename)}, line {trace.tb_lineno}" if trace else ""
    return f"unexpected {type(error).__name__}{place}"


def cause_and_remedy(error: BaseException) -> tuple[str, str]:
    if isinstance(error, Problem):
        return error.reason, error.remedy
    denied = "run retentiond as the Gateway's user, and check the permissions"
    return describe(error), denied if isinstance(error, PermissionError) else ""
