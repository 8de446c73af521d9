"""The vault's files. Each is plain zstd after a header that says what it is, so it needs no ledger to be read."""

import errno
import hashlib
import json
import os
import re
import secrets
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import zstandard

from retentiond.base import zstd
from retentiond.base.errors import Deferred, Problem, describe
from retentiond.base.folders import require_sound_links, sync_folder
from retentiond.base.periods import show_size
from retentiond.config.holds import Subject

FORMAT_VERSION = 1
CHUNK = 1 << 20
# An empty file that tells the vault from the bare mount point of its disk.
MARKER = "retentiond-vault"
# zstd passes over a frame that starts like this.
_SKIPPABLE = b"\x50\x2a\x4d\x18"
_MAX_HEADER = 1 << 20
# The Gateway often shares this disk, and must never find it full because of us.
_SPARE_BYTES = 64 << 20


class VaultItem(NamedTuple):
    token: str
    item: str
    root: str
    relative: str
    layer: str  # The layer or check whose `undo` applies.
    agent: str
    rule: str  # The glob of a [[files]] rule.
    subject: Subject
    size: int
    mode: int
    mtime_ns: int
    at: float
    clock: float
    # The period that it is sure to get. Zero if it entered under `forever`, which follows the policy.
    least_undo: float
    version: bool  # An earlier version of a file that stayed, as opposed to an item that left.
    entry_id: int = 0

    def header(self) -> dict[str, Any]:
        fields = self._asdict()
        del fields["entry_id"]
        return fields | {"format": FORMAT_VERSION}

    @classmethod
    def from_header(cls, header: dict[str, Any], **changes: Any) -> "VaultItem":
        if header["format"] > FORMAT_VERSION:
            raise Problem(f"the vault holds format {header['format']}, which is newer than this release", "upgrade")
        agents, names, key_unknown = header["subject"]
        fields = {name: header[name] for name in cls._fields[:-1]} | changes
        fields["subject"] = Subject(tuple(agents), tuple(names), key_unknown)
        return cls(**fields)


def new_token() -> str:
    return secrets.token_hex(16)


class Vault:
    def __init__(self, folder: str) -> None:
        self.folder = f"{folder}/vault"

    def path(self, token: str) -> str:
        return f"{self.folder}/{token}.zst"

    def create(self) -> None:
        require_sound_links(self.folder)
        with suppress(FileExistsError):
            os.mkdir(self.folder, 0o700)
            sync_folder(os.path.dirname(self.folder))
        os.close(os.open(f"{self.folder}/{MARKER}", os.O_RDONLY | os.O_CREAT, 0o600))
        self.sync()

    def require_present(self) -> None:
        if not os.path.exists(f"{self.folder}/{MARKER}"):
            require_sound_links(self.folder)
            remedy = f"mount its disk or put it back; to start afresh, make that folder with an empty file {MARKER}"
            raise Deferred(f"{self.folder} is not the vault that was there", remedy, item=self.folder)

    def require_room(self, size: int) -> None:
        self.require_present()
        disk = os.statvfs(self.folder)
        if size + min(_SPARE_BYTES, disk.f_blocks * disk.f_frsize // 20) > disk.f_bavail * disk.f_frsize:
            raise Deferred(f"the vault's disk has no room for {show_size(size)}", "free some space, or move data_dir")

    def write(self, item: VaultItem, content: Iterable[bytes]) -> bytes:
        """Start a copy, and return the SHA-256 of its content. It is not safe until `secure` has passed."""
        header, digest = json.dumps(item.header()).encode(), hashlib.sha256()
        packer = zstandard.ZstdCompressor(level=1 if item.size > CHUNK else 3, write_checksum=True).compressobj(
            item.size
        )
        with open(os.open(self.path(item.token), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            stream.write(_SKIPPABLE + struct.pack("<I", len(header)) + header)
            try:
                for chunk in content:
                    digest.update(chunk)
                    stream.write(packer.compress(chunk))
                stream.write(packer.flush())
            except zstandard.ZstdError:
                raise Deferred("it changed while it was being copied") from None
            stream.flush()
            # Starts the write now, so that the syncs of a batch share their journal commits.
            os.posix_fadvise(stream.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return digest.digest()

    def secure(self, item: VaultItem, digest: bytes) -> None:
        """Make a copy durable, and prove that it reads back as what was written. `sync` must follow."""
        with open(self.path(item.token), "rb", buffering=0) as stream:
            os.fsync(stream.fileno())
        found = hashlib.sha256()
        for chunk in self.read(item):
            found.update(chunk)
        if found.digest() != digest:
            raise OSError(errno.EIO, "The vault copy does not read back as it was written")

    def sync(self) -> None:
        sync_folder(os.path.realpath(self.folder))

    def read(self, item: VaultItem) -> Iterator[bytes]:
        """The content. Damage raises, at the latest after the last chunk."""
        try:
            yield from self._unpack(item)
        except (OSError, zstd.DamagedData) as error:
            self.require_present()
            raise zstd.DamagedData(f"the vault copy {self.path(item.token)} is unusable: {describe(error)}") from None

    def was_written(self, item: VaultItem) -> bool:
        """Whether a copy was finished before a crash. One that cannot be read now raises: it may be all there is."""
        self.require_present()
        try:
            for _ in self._unpack(item):
                pass
        except (FileNotFoundError, zstd.DamagedData):
            return False
        return True

    def is_whole(self, item: VaultItem) -> bool:
        try:
            for _ in self.read(item):
                pass
        except (zstd.DamagedData, Deferred):
            return False
        return True

    def discard(self, token: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path(token))

    def tokens(self) -> set[str]:
        with suppress(FileNotFoundError):
            return {name[:32] for name in os.listdir(self.folder) if re.fullmatch(r"[0-9a-f]{32}\.zst", name)}
        return set()

    def identify(self, token: str) -> VaultItem | None:
        """What a file's own header says that it is, or None if that is damaged."""
        with (
            suppress(OSError, ValueError, LookupError, TypeError, struct.error),
            open(self.path(token), "rb") as stream,
        ):
            magic, length = struct.unpack("<4sI", stream.read(8))
            if magic == _SKIPPABLE and length <= _MAX_HEADER:
                return VaultItem.from_header(json.loads(stream.read(length)), token=token)
        return None

    def _unpack(self, item: VaultItem) -> Iterator[bytes]:
        size = 0
        with open(self.path(item.token), "rb", buffering=0) as stream:
            for chunk in zstd.decompress(iter(lambda: stream.read(1 << 16), b""), item.size):
                size += len(chunk)
                yield chunk
        if size != item.size:
            raise zstd.DamagedData("it is cut short")
