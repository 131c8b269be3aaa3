"""A power cut: keep a copy of what has been synced, and later put only that back.

The model is the least that POSIX promises. Syncing a file keeps its content but not its name, and
syncing a folder keeps its names but no content. Real file systems often keep more, which would
hide a missing sync.
"""

import _sqlite3
import ctypes
import functools
import json
import os
import shutil
from contextlib import suppress
from pathlib import Path


class Platter:
    """What would survive of the folder `root`, kept in the folder `store` by inode."""

    def __init__(self, root, store):
        self.root, self.store = Path(root), Path(store)
        self._descriptors = {}

    def format(self):
        """All that the folder holds now is durable."""
        shutil.rmtree(self.store, ignore_errors=True)
        self.store.mkdir()
        for path in (self.root, *self.root.rglob("*")):
            self.synced(path)
        while self._descriptors:
            os.close(self._descriptors.popitem()[1])

    def synced(self, path):
        if not path.is_relative_to(self.root):
            return
        inode = self._pinned(path)
        if path.is_dir():
            content = json.dumps(self._listing(path)).encode()
        else:
            # Closing any descriptor of a file would drop SQLite's locks on it.
            if inode not in self._descriptors:
                self._descriptors[inode] = os.open(path, os.O_RDONLY)
            content = os.pread(self._descriptors[inode], path.stat().st_size, 0)
        (self.store / "draft").write_bytes(content)
        (self.store / "draft").rename(self.store / str(inode))

    def cut(self, lucky=lambda: False):
        """`lucky()` says, for each file and folder, whether it was written out though unsynced."""
        survivor = self.root.with_name("survivor")
        self._recover(self.root.stat().st_ino, self.root, survivor, lucky)
        shutil.rmtree(self.root)
        survivor.rename(self.root)
        self.format()

    def _recover(self, inode, live, target, lucky):
        target.mkdir()
        listing = self._listing(live) if lucky() else json.loads(self._kept(inode) or "{}")
        for name, (child, is_folder) in listing.items():
            if is_folder:
                self._recover(child, live / name, target / name, lucky)
            else:
                current = self.store / f"{child}.pin"
                (target / name).write_bytes(current.read_bytes() if lucky() else self._kept(child))

    def _kept(self, inode):
        file = self.store / str(inode)
        return file.read_bytes() if file.exists() else b""

    def _listing(self, folder):
        return {one.name: (self._pinned(one), one.is_dir()) for one in sorted(folder.iterdir())}

    def _pinned(self, path):
        """A second link keeps a deleted file's inode from being reused."""
        inode = path.stat().st_ino
        if path.is_file():
            with suppress(FileExistsError):
                os.link(path, self.store / f"{inode}.pin")
        return inode


_POINTER, _INT = ctypes.c_void_p, ctypes.c_int
_OPEN = ctypes.CFUNCTYPE(_INT, _POINTER, _POINTER, _POINTER, _INT, _POINTER)
_SYNC = ctypes.CFUNCTYPE(_INT, _POINTER, _INT)
_METHOD_COUNT, _SYNC_METHOD = 19, 5
_IOERR_FSYNC = 1034
_alive = []


class _Vfs(ctypes.Structure):
    """The head of `sqlite3_vfs`."""

    _fields_ = (("numbers", _INT * 3), ("pointers", _POINTER * 3), ("open", _POINTER))


def on_sqlite_sync(callback):
    """Call back with the path before SQLite syncs a file. An OSError fails the sync."""
    find = ctypes.CDLL(getattr(_sqlite3, "__file__", None)).sqlite3_vfs_find
    find.restype = ctypes.POINTER(_Vfs)
    vfs, paths = find(None).contents, {}
    real_open = _OPEN(vfs.open)

    @functools.cache
    def watched(methods):
        copy = (_POINTER * _METHOD_COUNT)(*(_POINTER * _METHOD_COUNT).from_address(methods))
        real_sync = _SYNC(copy[_SYNC_METHOD])

        @_SYNC
        def sync(file, flags):
            try:
                callback(paths[file])
            except OSError:
                return _IOERR_FSYNC
            return real_sync(file, flags)

        copy[_SYNC_METHOD] = ctypes.cast(sync, _POINTER)
        _alive.extend((copy, sync))
        return ctypes.addressof(copy)

    @_OPEN
    def open_(vfs, name, file, flags, given_flags):
        code = real_open(vfs, name, file, flags, given_flags)
        if name and not code:
            paths[file] = Path(os.fsdecode(ctypes.string_at(name)))
            methods = _POINTER.from_address(file)
            methods.value = watched(methods.value)
        return code

    vfs.open = ctypes.cast(open_, _POINTER)
    _alive.append(open_)
