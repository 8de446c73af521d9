"""Access to files below a root. The root is resolved once; links and mounts below it are never followed."""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from retentiond.base.errors import Deferred
from retentiond.base.stamps import stamp

MAX_DEPTH = 32
_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
# O_NONBLOCK keeps a FIFO that was swapped in from hanging the open.
NO_TRICKS = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
# What opening a file gives when something else, or nothing, has taken its place or its folder's.
SWAPPED = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP, errno.EINVAL, errno.EISDIR, errno.ENXIO)
_RENAME_NOREPLACE = 1


class FileRef(NamedTuple):
    """A regular file as it was seen. Acting on it later requires that it is still exactly this."""

    root: str
    relative: str
    inode: int
    size: int
    mtime_ns: int
    ctime_ns: int

    @property
    def path(self) -> str:
        return f"{self.root}/{self.relative}"

    @property
    def name(self) -> str:
        return self.relative.rpartition("/")[2]

    @property
    def parent(self) -> tuple[str, str]:
        return self.root, self.relative.rpartition("/")[0]

    @property
    def mtime(self) -> float:
        return self.mtime_ns / 1e9

    def is_still(self, info: os.stat_result) -> bool:
        return stat.S_ISREG(info.st_mode) and stamp(info) == self[2:]


def file_in(folder: int, root: str, relative: str) -> FileRef | None:
    """The file of that name in an open folder, or None if it is gone or is not a regular file."""
    try:
        info = os.stat(relative.rpartition("/")[2], dir_fd=folder, follow_symlinks=False)
    except FileNotFoundError:
        return None
    return FileRef(root, relative, *stamp(info)) if stat.S_ISREG(info.st_mode) else None


def find_file(root: str, relative: str) -> FileRef | None:
    try:
        with open_folder(root, relative.rpartition("/")[0]) as folder:
            return file_in(folder, root, relative)
    except (FileNotFoundError, NotADirectoryError):
        return None


@contextmanager
def open_folder(root: str, relative: str = "", *, create: bool = False) -> Iterator[int]:
    folder = os.open(root, _FOLDER)
    try:
        for name in filter(None, relative.split("/")):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)
                    with _subfolder(folder, name) as child:
                        match_owner(child, folder)
                    os.fsync(folder)
            parent, folder = folder, _descend(folder, name)
            os.close(parent)
        yield folder
    finally:
        os.close(folder)


@contextmanager
def open_file(folder: int, name: str, flags: int = os.O_RDONLY) -> Iterator[int]:
    descriptor = os.open(name, flags | NO_TRICKS, 0o600, dir_fd=folder)
    try:
        if not stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")
        yield descriptor
    finally:
        os.close(descriptor)


def read_all(descriptor: int, limit: int) -> bytes:
    """Read from the start. More than `limit` bytes come back if, and only if, the file is over the limit."""
    with open(descriptor, "rb", closefd=False) as stream:
        stream.seek(0)
        expected = min(os.fstat(descriptor).st_size, limit)
        data = stream.read(expected + 1)
        return data + stream.read(limit - expected) if len(data) > expected else data


def read_file(root: str, relative: str, limit: int) -> tuple[bytes, FileRef]:
    """The bytes of a file, and how it looked just before they were read."""
    parent, _, name = relative.rpartition("/")
    with open_folder(root, parent) as folder, open_file(folder, name) as descriptor:
        seen = FileRef(root, relative, *stamp(os.fstat(descriptor)))
        data = read_all(descriptor, limit) if seen.size <= limit else None
    if data is None or len(data) > limit:
        raise OSError(errno.EFBIG, f"Larger than the limit of {limit >> 20} MiB")
    return data, seen


def walk(
    root: str,
    enter: Callable[[str], bool],
    want: Callable[[str], bool],
    unreadable: list[tuple[str, OSError]],
) -> Iterator[FileRef]:
    """The regular files that `want` picks by relative path, in the folders that `enter` picks."""

    def visit(folder: int, prefix: str, depth: int) -> Iterator[FileRef]:
        for name, is_folder in _entries(folder):
            relative = prefix + name
            try:
                if not is_folder:
                    if want(relative):
                        info = os.stat(name, dir_fd=folder, follow_symlinks=False)
                        if not stat.S_ISREG(info.st_mode):
                            raise OSError(errno.EINVAL, "A link or a special file, which is never followed")
                        yield FileRef(root, relative, *stamp(info))
                elif enter(relative):
                    if depth >= MAX_DEPTH:
                        raise OSError(errno.ELOOP, f"More than {MAX_DEPTH} folders deep")
                    with _subfolder(folder, name) as child:
                        yield from visit(child, relative + "/", depth + 1)
            except FileNotFoundError:
                continue
            except OSError as error:
                unreadable.append((f"{root}/{relative}", error))

    try:
        with open_folder(root) as top:
            yield from visit(top, "", 0)
    except FileNotFoundError:
        return
    except OSError as error:
        unreadable.append((root, error))


def _entries(folder: int) -> Iterator[tuple[str, bool]]:
    with os.scandir(folder) as listing:
        yield from ((entry.name, entry.is_dir(follow_symlinks=False)) for entry in listing)


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def is_mounted_on(descriptor: int, folder: int) -> bool:
    """Whether something that was opened in a folder is a mount of its own. A device number would miss a bind mount."""
    return _mount_id(descriptor) != _mount_id(folder)


def require_mounted(root: str) -> None:
    """A root that is missing below an empty folder may be on a disk that will come back, so it is not gone."""
    nearest = _nearest(root)
    if nearest != root and not os.listdir(nearest):
        raise OSError(errno.ENODEV, f"{nearest} is empty, as if its disk were not mounted")


def require_sound_links(path: str) -> None:
    """What lies behind a broken link is not gone either. The path is absolute."""
    if not os.path.exists(link := _nearest(path)):
        raise Deferred(f"{link} is a link that leads nowhere", "mount its disk, or remove the link", item=link)


def _nearest(path: str) -> str:
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return path


def match_owner(descriptor: int, folder: int) -> None:
    """The Gateway could not use what root creates for it."""
    if os.geteuid() == 0:
        info = os.fstat(folder)
        os.fchown(descriptor, info.st_uid, info.st_gid)


def rename_to_new(folder: int, old: str, new: str) -> None:
    """Rename, but raise `FileExistsError` sooner than replace anything."""
    import ctypes

    # A link alone would not do: some file systems have none, and most refuse one to another user's file.
    rename = ctypes.CDLL(None, use_errno=True).renameat2
    if rename(folder, os.fsencode(old), folder, os.fsencode(new), _RENAME_NOREPLACE) == 0:
        return
    if (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS):
        raise OSError(code, os.strerror(code))
    # Network file systems have links, but not this flag.
    os.link(old, new, src_dir_fd=folder, dst_dir_fd=folder, follow_symlinks=False)
    os.unlink(old, dir_fd=folder)


def sync_folder(path: str) -> None:
    with open_folder(path) as folder:
        os.fsync(folder)


def replace_file(path: str, data: bytes, *, mode: int = 0o600, durable: bool = False) -> None:
    """Write one of our own files so that a reader sees the old content or the new, never a part."""
    draft = f"{path}.draft"
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC | NO_TRICKS, mode), "wb") as stream:
        stream.write(data)
        if durable:
            stream.flush()
            os.fsync(stream.fileno())
    os.replace(draft, path)
    if durable:
        sync_folder(os.path.dirname(path))


def remove_with_draft(path: str) -> None:
    """Remove what `replace_file` wrote, or began to write."""
    for name in (path, f"{path}.draft"):
        with suppress(FileNotFoundError):
            os.unlink(name)


@contextmanager
def _subfolder(parent: int, name: str) -> Iterator[int]:
    child = _descend(parent, name)
    try:
        yield child
    finally:
        os.close(child)


def _descend(parent: int, name: str) -> int:
    if name == "..":
        raise OSError(errno.EINVAL, "Leaves its root")
    child = os.open(name, _FOLDER, dir_fd=parent)
    try:
        if is_mounted_on(child, parent):
            raise OSError(errno.EXDEV, "A mount point, which is never entered")
    except OSError:
        os.close(child)
        raise
    return child


def _mount_id(descriptor: int) -> bytes:
    with open(f"/proc/self/fdinfo/{descriptor}", "rb", buffering=0) as info:
        return info.read(256).partition(b"mnt_id:")[2].partition(b"\n")[0]
