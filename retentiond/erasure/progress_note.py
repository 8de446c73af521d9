"""What an erasure must remember so that a second run can finish it, and a later search can repeat it."""

import hashlib
import json
import secrets
from dataclasses import asdict, dataclass, field

from retentiond.records.store import Records


@dataclass
class Note:
    sessions: dict[str, str] = field(default_factory=dict)  # Session id to agent.
    entry_keys: list[str] = field(default_factory=list)
    hook_notes: list[str] = field(default_factory=list)
    # The work that no search can show to be missing.
    to_forget: list[str] = field(default_factory=list)
    to_index: list[str] = field(default_factory=list)
    embeddings: list[str] = field(default_factory=list)

    @property
    def unfinished(self) -> bool:
        return bool(self.to_forget or self.to_index or self.embeddings)


class Notebook:
    """A note names sessions, so it is stored scrambled. Reading it takes the ledger's key and the target itself."""

    def __init__(self, records: Records, target: bytes) -> None:
        self._records, self._secret = records, records.key.digest(b"erasure\0" + target)
        self.fingerprint = records.key.fingerprint(target)
        self._name = f"erasure:{self.fingerprint}"

    def read(self) -> Note:
        stored = self._records.database.value(self._name)
        return Note(**json.loads(self._scramble(*map(bytes.fromhex, stored)))) if stored else Note()

    def write(self, note: Note) -> None:
        nonce = secrets.token_bytes(16)
        stored = [nonce.hex(), self._scramble(nonce, json.dumps(asdict(note)).encode()).hex()]
        self._records.database.store(self._name, stored)

    def _scramble(self, nonce: bytes, data: bytes) -> bytes:
        stream = hashlib.shake_256(self._secret + nonce).digest(len(data))
        return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
