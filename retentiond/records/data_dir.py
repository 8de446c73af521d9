"""The private folder, and the key that makes fingerprints and seals."""

import hashlib
import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from retentiond.base.errors import Problem, UsageError, describe
from retentiond.base.folders import require_sound_links, sync_folder

LEDGER = "ledger.sqlite"
_KEY_BYTES = 32
_OURS = {LEDGER, "key", "daemon.lock"}


def prepare(data_dir: Path) -> str:
    """Create the folder or make sure that it is ours and private. Returns its real path."""
    require_sound_links(str(data_dir))
    try:
        missing = [folder for folder in (data_dir, *data_dir.parents) if not folder.exists()]
        data_dir.mkdir(0o700, parents=True, exist_ok=True)
        for folder in missing:
            # Or a power cut could take the whole vault with it.
            sync_folder(os.path.realpath(folder.parent))
        info = data_dir.stat()
        if info.st_uid != os.geteuid():
            raise UsageError(f"data_dir: {data_dir} belongs to another user", "run retentiond as that user")
        if stat.S_IMODE(info.st_mode) & 0o077:
            if (names := set(os.listdir(data_dir)) - {"lost+found"}) and not names & _OURS:
                raise UsageError(f"data_dir: {data_dir} is shared with other files", "name a folder of its own")
            data_dir.chmod(0o700)
    except OSError as error:
        raise UsageError(f"data_dir: cannot use {data_dir}: {describe(error)}") from None
    return os.path.realpath(data_dir)


class Key:
    def __init__(self, secret: bytes) -> None:
        self._hasher = hashlib.blake2b(key=secret, digest_size=16)

    @classmethod
    def load(cls, folder: str, *, create: bool) -> "Key":
        """Without `create`, a folder that has no key yet gets one that lasts for this process."""
        path = f"{folder}/key"
        try:
            if not os.path.lexists(path):
                if os.path.exists(f"{folder}/{LEDGER}"):
                    raise Problem(f"{path} is missing", f"restore it, or move {LEDGER} aside to start a new ledger")
                if not create:
                    return cls(secrets.token_bytes(_KEY_BYTES))
                _create_key(path)
            secret = Path(path).read_bytes()
        except OSError as error:
            raise Problem(f"cannot use {path}: {describe(error)}") from None
        if len(secret) != _KEY_BYTES:
            raise Problem(f"{path} is damaged", f"restore it, or move it and {LEDGER} aside to start a new ledger")
        return cls(secret)

    def digest(self, data: bytes) -> bytes:
        hasher = self._hasher.copy()
        hasher.update(data)
        return hasher.digest()

    def fingerprint(self, data: bytes) -> str:
        """Names a text without revealing it. Without the key, a guess cannot be tested against it."""
        return self.digest(b"text\0" + data)[:8].hex()


def _create_key(path: str) -> None:
    draft = f"{path}.{secrets.token_hex(4)}"
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb", buffering=0) as stream:
            stream.write(secrets.token_bytes(_KEY_BYTES))
            os.fsync(stream.fileno())
        # A link never replaces a key that another process made first.
        with suppress(FileExistsError):
            os.link(draft, path)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(draft)
    sync_folder(os.path.dirname(path))
