"""The tables of the ledger's database."""

from typing import Any

from sqlalchemy import Column, Float, Index, Integer, LargeBinary, MetaData, Table, Text

FORMAT_VERSION = 1
metadata = MetaData()


def _required(name: str, kind: Any) -> Column[Any]:
    return Column(name, kind, nullable=False)


# Append-only. Each seal covers the row and the seal before it.
entries = Table(
    "entries",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    _required("at", Float),
    _required("clock", Float),  # The vault's clock, which ages the ledger too.
    _required("action", Text),
    _required("outcome", Text),
    _required("layer", Text),
    _required("agent", Text),
    _required("reason", Text),
    _required("bytes", Integer),
    _required("detail", Text),
    # The seal covers the name through its digest, so that `erase` can blank the name.
    _required("item_digest", LargeBinary),
    _required("seal", LargeBinary),
    Column("item", LargeBinary),
)

# A batch that is about to be acted on. It becomes entries once its outcome is known.
intents = Table(
    "intents",
    metadata,
    Column("id", Integer, primary_key=True),
    _required("at", Float),
    _required("steps", Text),
    sqlite_autoincrement=True,
)

vault = Table(
    "vault",
    metadata,
    Column("entry_id", Integer, primary_key=True, autoincrement=False),
    _required("token", Text),
    _required("layer", Text),
    _required("agent", Text),
    _required("rule", Text),
    _required("item", LargeBinary),
    _required("at", Float),
    _required("clock", Float),
    _required("least_undo", Float),
    _required("header", Text),
    Index("vault_by_policy", "layer", "agent", "rule", "clock", "least_undo"),
)

restored = Table("restored", metadata, Column("item", LargeBinary, primary_key=True), _required("at", Float))

# How each memory file last looked, and how it looked before a change that is still flagged.
watched = Table(
    "watched",
    metadata,
    Column("item", LargeBinary, primary_key=True),
    Column("sketch", LargeBinary),
    Column("alarm_sketch", LargeBinary),
    Column("alarm_at", Float),
)

meta = Table("meta", metadata, Column("name", Text, primary_key=True), _required("value", Text))


def pack(name: str) -> bytes:
    """Names are stored as bytes, because a file's name need not be valid UTF-8."""
    return name.encode(errors="surrogatepass")


def unpack(name: bytes) -> str:
    return name.decode(errors="surrogatepass")
