"""Unpacks a file as its pipeline's settings say, for loads and previews alike."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from forebay.config.model import Pipeline
from forebay.model import Content
from forebay.unpack import Unpacked, unpack


def unpack_with(
    settings: Pipeline,
    project_folder: Path,
    content: Content,
    name: str,
    scratch: str,
    is_control: Callable[[str], bool] | None = None,
) -> Unpacked:
    return unpack(
        content,
        name,
        scratch,
        compression=settings.format.compression,
        members=settings.members,
        limits=settings.limits,
        pgp=settings.pgp and settings.pgp.relative_to(project_folder),
        password=settings.archive_password,
        is_control=is_control,
    )
