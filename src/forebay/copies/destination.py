"""The interface of the places that take whole files: `copy_to`, `error_to` and cluster staging."""

from __future__ import annotations

from collections.abc import Iterator

from forebay.adapter import Adapter


class Destination(Adapter):
    """A folder or a bucket's prefix, at `config["url"]`. Safe to use from `concurrency` threads.

    A key is a relative path. One that is absolute, or has an empty, `.` or `..` segment, raises BadFile.
    Every fault is raised as Transient.
    """

    concurrency: int = 1

    def check(self) -> None:
        """Reach the place, and change nothing."""
        raise NotImplementedError

    def put(self, key: str, local_path: str, *, overwrite: bool = False) -> None:
        """Write the whole object or nothing, in bounded memory. Raises Conflict if it exists, unless `overwrite`."""
        raise NotImplementedError

    def expect(self, key: str, local_path: str, size: int) -> None:
        """A hint that a file of `size` is being written at `local_path`, so that an upload for `put` can start early.

        It never raises, and has no effect that a reader could see.
        """

    def read(self, key: str) -> Iterator[bytes] | None:
        """The object's bytes in pieces, or None if there is none."""
        raise NotImplementedError

    def delete(self, key: str) -> None:
        """Remove the object, if there is one."""
        raise NotImplementedError

    def sweep(self, older_than: float) -> None:
        """Abort the unfinished uploads that forebay began here more than `older_than` seconds ago."""
        raise NotImplementedError
