"""What the lower layers need of a log, without the cost of importing one."""

from typing import Any, Protocol


class Log(Protocol):
    def debug(self, event: str, **fields: Any) -> Any: ...
    def info(self, event: str, **fields: Any) -> Any: ...
    def warning(self, event: str, **fields: Any) -> Any: ...
    def error(self, event: str, **fields: Any) -> Any: ...


class Silent:
    """For commands that print their own report."""

    def debug(self, event: str, **fields: Any) -> None:
        pass

    info = warning = error = debug
