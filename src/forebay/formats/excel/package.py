"""The parts inside an xlsx or xlsb file, which is a zip."""

from __future__ import annotations

import posixpath
import re
from typing import IO
from xml.etree.ElementTree import Element
from zipfile import ZipFile

from forebay.formats.excel.markup import root_of


class Package:
    """A workbook's zip. As in Excel, the names of its parts ignore letter case and the direction of slashes."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._parts = {part.replace("\\", "/").lower().lstrip("/"): part for part in archive.namelist()}
        books = (part for part in self._parts if re.fullmatch(r"(?:.*/)?workbook\d*\.(?:xml|bin)", part))
        self.main = min(books, key=len, default="")  # Empty in a document that is no workbook
        self._folder, file = posixpath.split(self.main)
        links = posixpath.join(self._folder, "_rels", f"{file}.rels")
        self._links = list(root_of(self.open(links))) if self.main else []

    def open(self, part: str) -> IO[bytes]:
        return self._archive.open(self._parts[part])

    def worksheet(self, link_id: str) -> str | None:
        """The part that holds a sheet's cells. None for a sheet without any, such as a chart."""
        link = next((link for link in self._links if link.get("Id") == link_id), None)
        if link is None and link_id:
            raise KeyError(f"there is no sheet part {link_id}")
        if link is None or re.search("(?i)(chart|dialog|macro)sheet$", link.get("Type", "")):
            return None
        return self._target(link)

    def shared(self, name: str) -> str | None:
        """The part `styles` or `sharedStrings`, if the workbook has it."""
        linked = [self._target(link) for link in self._links if link.get("Type", "").endswith(f"/{name}")]
        usual = posixpath.join(self._folder, name.lower() + posixpath.splitext(self.main)[1])
        return next((part for part in (*linked, usual) if part in self._parts), None)

    def _target(self, link: Element) -> str:
        target = link.get("Target", "").replace("\\", "/").lower()
        part = posixpath.normpath(posixpath.join(self._folder, target)).lstrip("/")
        return target if part not in self._parts and target in self._parts else part
