"""The disk that holds `.forebay/` and any target that is a file or a folder, and that can be filled."""

import shutil
import subprocess
from contextlib import contextmanager, suppress

import psutil

_SIZE = 1 << 30


class Disk:
    """A tmpfs where this user may mount one. Elsewhere, "full" is a limit on the size of the processes' files."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder
        self.mounted = self._mount("-t", "tmpfs", "-o", f"size={_SIZE}", "tmpfs")

    @contextmanager
    def full(self, pids, spare):
        """With `spare` bytes left."""
        if self.mounted:
            # It is refused if forebay has meanwhile taken more space than that.
            while not self._mount("-o", f"remount,size={shutil.disk_usage(self.folder).used + spare}"):
                pass
            yield
            assert self._mount("-o", f"remount,size={_SIZE}")
        else:
            _limit_files(pids, spare)
            yield
            _limit_files(pids, psutil.RLIM_INFINITY)

    def _mount(self, *arguments):
        return subprocess.run(["mount", *arguments, self.folder], capture_output=True).returncode == 0

    def close(self, keep=False):
        """With `keep`, what it holds stays in the folder."""
        if self.mounted:
            kept = shutil.copytree(self.folder, self.folder.with_name("kept")) if keep else None
            subprocess.run(["umount", "--lazy", self.folder], check=True)
            if kept:
                kept.replace(self.folder)


def _limit_files(pids, size):
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            psutil.Process(pid).rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))
