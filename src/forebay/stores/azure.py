"""Azure Blob Storage and Data Lake Gen2, both through the Blob API.

A Gen2 directory stays when its last file is deleted or moved.
"""

from __future__ import annotations

import os
import re
import time
import uuid
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from obstore.store import AzureStore

from forebay.errors import Conflict, ForebayError, Transient
from forebay.model import FileEntry
from forebay.stores.obstore_bucket import ObstoreBucket, entry_of, store_options
from forebay.stores.settings import AzureSettings

_OPTIONS = {"key": "account_key", "sas_token": "sas_key", "azure_cli": "use_azure_cli", "anonymous": "skip_signature"}
_OPTIONS |= {name: name for name in ("tenant_id", "client_id", "client_secret")}
# Unless told which to use, obstore would prefer a key or a token from the environment to the one in the settings.
_KINDS = {"key": "access_key", "sas_token": "sas_token", "client_secret": "client_secret", "azure_cli": "azure_cli"}


def blob_endpoint(account: str, domain: str | None, endpoint: str | None) -> str:
    """The account's Blob endpoint. It is used even for a Gen2 account, whose DFS endpoint speaks another API."""
    return (endpoint or f"https://{account}.{domain or 'blob.core.windows.net'}").replace(".dfs.", ".blob.", 1)


class AzureBucket(ObstoreBucket):
    """An Azure container.

    A failed upload needs no abort: its blocks are invisible until committed, and Azure drops them after a week.
    """

    settings_class = AzureSettings
    most_parts = 50_000
    ca_variable = "SSL_CERT_FILE"

    def list(self, folder: str, after: str = "") -> Iterable[FileEntry]:
        with self.explained("list", folder):
            blobs = [entry_of(meta) for page in self._store().list(folder or None, chunk_size=5000) for meta in page]
        # Gen2 folders are left out already. Other folder markers look like empty files, until they are looked up.
        parents = {blob.path.rpartition("/")[0] for blob in blobs} | {folder.rstrip("/")}
        unsure = {(blob.path, blob.etag) for blob in blobs if not blob.size and blob.path not in parents}
        known: dict[tuple[str, str | None], bool] = self._kept(f"empty blobs in {folder}", dict)
        with ThreadPoolExecutor(self.settings["concurrency"]) as pool:
            is_file = dict(known)
            new = list(unsure - is_file.keys())
            is_file.update(zip(new, pool.map(lambda blob: self.head(blob[0]) is not None, new), strict=True))
        known.clear()
        known.update({blob: is_file[blob] for blob in unsure})
        return [b for b in blobs if b.size or ((b.path, b.etag) in unsure and is_file[b.path, b.etag])]

    def copy(self, source: FileEntry, key: str) -> None:
        self.expect_absent(key)
        with self.explained("write", key):
            self._store().copy(source.path, key, overwrite=False)
        # Azure may finish a copy in the background, and the new blob is empty until then.
        deadline = time.monotonic() + self.timeout
        while not (copied := self.head(key)) or copied.size != source.size:
            if time.monotonic() > deadline:
                raise Transient(f"Azure has not finished copying {source.path} to {key}, so the original stays.")
            time.sleep(0.5)

    def put_in_parts(self, key: str, local_path: str, part_size: int, overwrite: bool) -> None:
        """Upload in blocks. Unless `overwrite` is set, they go to a draft, which is copied only if `key` is absent.

        That is needed because obstore cannot commit blocks on a condition.
        """
        if overwrite:
            return self._upload(key, key, local_path, part_size)
        self.expect_absent(key)  # This may save a long upload.
        draft = self._drafts + uuid.uuid4().hex
        self._upload(draft, key, local_path, part_size)
        # After any other fault the copy may still be under way and need the draft, so `sweep` removes it later.
        try:
            self.copy(FileEntry(draft, os.path.getsize(local_path), 0), key)
        except Conflict:
            self._discard(draft)
            raise
        return self._discard(draft)

    def sweep(self, older_than: float) -> None:
        for draft in self.list(self._drafts):
            if time.time() - draft.mtime > older_than:
                self.delete(draft.path)

    @property
    def _drafts(self) -> str:
        return f"{self.folder}.forebay-uploads/"

    def _discard(self, draft: str) -> None:
        with suppress(Transient):  # A draft that stays is swept later.
            self.delete(draft)

    def _upload(self, place: str, key: str, local_path: str, part_size: int) -> None:
        with self.explained("write", key):
            store = self._store(part_size)
            store.put(place, Path(local_path), use_multipart=True, chunk_size=part_size, max_concurrency=1)

    def new_store(self, prefix: str | None, timeout: float) -> Any:
        account = self.settings["account"] or self.url.account or os.environ.get("AZURE_STORAGE_ACCOUNT_NAME")
        if not account:
            raise Transient("The storage account is not named. Give it as `account`.")
        config: Any = {option: self.settings[name] for name, option in _OPTIONS.items() if self.settings[name]}
        if kind := next((kind for name, kind in _KINDS.items() if self.settings[name]), None):
            config["credential_type"] = kind
        endpoint = blob_endpoint(account, self.url.domain, self.settings["endpoint"])
        config |= {"account_name": account, "endpoint": endpoint}
        return AzureStore(self.name, prefix=prefix, config=config, **store_options(self.settings, timeout))

    def _fault(self, verb: str, key: str, status: int | None, said: str) -> ForebayError:
        if name := re.search(
            r'Path "(.*?)" contained|illegal character sequence ".*?" whilst parsing .*?"(.*?)"', said
        ):
            return Transient(
                f'The blob "{name[1] or name[2]}" has an empty, "." or ".." folder or a control character in its name, '
                "which stops the listing. Rename it."
            )
        return super()._fault(verb, key, status, said)
