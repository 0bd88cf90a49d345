"""Google Cloud Storage, through Google's library for its JSON API.

That API, unlike the XML one that obstore speaks, makes every change conditional on a generation, and has uploads that
cost nothing when abandoned and expire after a week. A file's `etag` here is its generation.

Two transfers use the library's session directly. The library cannot give a download piece by piece from one request,
and it gives up an upload when the service keeps only some of a part.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

import google.auth
import requests
from google.auth import compute_engine
from google.auth.credentials import AnonymousCredentials
from google.auth.transport.requests import AuthorizedSession, Request
from google.cloud.storage import Client  # type: ignore[import-untyped]
from google.oauth2 import credentials, service_account

from forebay.errors import Transient
from forebay.model import FileEntry
from forebay.stores import local_folder
from forebay.stores.bucket import PAGE, PIECE, Bucket, Missing
from forebay.stores.settings import GcsSettings

_SCOPES = ["https://www.googleapis.com/auth/devstorage.read_write"]
_LISTED = "nextPageToken,items(name,size,timeCreated,generation)"
_CONTENT_TYPE = "application/octet-stream"
_INCOMPLETE = 308


class _HttpSession(AuthorizedSession):
    def request(self, method: str, url: str, data: Any = None, *others: Any, **options: Any) -> Any:  # type: ignore[override]
        """Send bytes as a stream, so that the timeout applies to each block and not to the whole."""
        body = io.BytesIO(data) if isinstance(data, bytes) and data else data
        return super().request(method, url, body, *others, **options)  # type: ignore[no-untyped-call]


class GcsBucket(Bucket):
    settings_class = GcsSettings
    ca_variable = "REQUESTS_CA_BUNDLE"

    def list(self, folder: str, after: str = "") -> Iterable[FileEntry]:
        which = {"prefix": folder, "start_offset": after or None, "page_size": PAGE, "fields": _LISTED}
        with self.explained("list", folder):
            listing = self._client().list_blobs(self.name, **which, **self._one_try)
            listing.item_to_value = lambda _, found: _entry(found)  # A Blob for each would double the processor time.
            yield from (entry for entry in listing if not entry.path.endswith("/"))

    def head(self, key: str) -> FileEntry | None:
        with suppress(Missing), self.explained("read", key):
            blob = self._blob(key)
            blob.reload(**self._one_try)
            return FileEntry(key, blob.size or 0, blob.time_created.timestamp(), str(blob.generation))
        return None

    def read(self, key: str, etag: str | None = None) -> Iterator[bytes]:
        query = {"alt": "media", "ifGenerationMatch": etag}
        with self.explained("read", key):
            address = f"{self._client().api_endpoint}/storage/v1{self._blob(key).path}"
            answer = self._request("GET", address, params=query, stream=True, headers={"Accept-Encoding": "gzip"})
        if etag and answer.headers.get("x-goog-generation", etag) != etag:
            answer.close()
            raise self._fault("read", key, 412, "")
        return self._pieces(key, answer)

    def delete(self, key: str, etag: str | None = None) -> None:
        with suppress(Missing), self.explained("delete", key):
            self._blob(key).delete(if_generation_match=etag, **self._one_try)

    def copy(self, source: FileEntry, key: str) -> None:
        self.expect_absent(key)
        conditions = {"if_source_generation_match": source.etag, **_if_absent(overwrite=False)}
        with self.explained("copy to", key):
            rewrite = partial(self._blob(key).rewrite, self._blob(source.path), **conditions, **self._one_try)
            token = None
            while token := rewrite(token=token)[0]:  # A large object takes several requests.
                pass

    def put(self, key: str, data: bytes, overwrite: bool) -> None:
        with self.explained("write", key):
            self._blob(key).upload_from_string(data, _CONTENT_TYPE, **_if_absent(overwrite), **self._one_try)

    def put_in_parts(self, key: str, local_path: str, part_size: int, overwrite: bool) -> None:
        if not overwrite:
            self.expect_absent(key)  # This may save a long upload.
        with self.explained("write", key), open(local_path, "rb") as file:
            begin = self._blob(key).create_resumable_upload_session
            address = begin(_CONTENT_TYPE, **_if_absent(overwrite), **self._one_try)
            try:
                self._send_parts(address, file, part_size)
            except BaseException:
                with suppress(OSError):
                    self._request("DELETE", address)
                raise

    def new_store(self, prefix: str | None, timeout: float) -> Any:
        from obstore.store import GCSStore

        from forebay.stores.obstore_bucket import store_options

        config: Any = {"skip_signature": self.settings["anonymous"]}
        if self.settings["endpoint"]:
            config["base_url"] = self.settings["endpoint"]
        options = store_options(self.settings, timeout)
        return GCSStore(self.name, prefix=prefix, config=config, credential_provider=self._token, **options)

    def is_federated(self) -> bool:
        plain = (service_account.Credentials, credentials.Credentials, compute_engine.Credentials, AnonymousCredentials)
        return not isinstance(self._session().credentials, plain)

    def _token(self) -> Any:
        found = self._session().credentials
        if not found.valid:
            found.refresh(Request())
        return {"token": found.token or "", "expires_at": found.expiry and found.expiry.replace(tzinfo=UTC)}

    def _send_parts(self, address: str, file: io.BufferedReader, part_size: int) -> None:
        size, start = os.fstat(file.fileno()).st_size, 0
        while True:
            file.seek(start)
            part = file.read(part_size)
            extent = {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{size}"}
            answer = self._request("PUT", address, data=part, headers=extent, allow_redirects=False)
            if answer.status_code != _INCOMPLETE:
                return
            # The service may keep less than it was sent.
            if (kept := int(answer.headers.get("Range", "0").rpartition("-")[2]) + 1) <= max(start, 1):
                raise OSError("the service accepted no bytes of a part")
            start = kept

    def _pieces(self, key: str, answer: Any) -> Iterator[bytes]:
        """The bytes as they are stored, even under `Content-Encoding: gzip`, so that they match the listed size."""
        packed_on_the_way = answer.headers.get("x-goog-stored-content-encoding") == "identity"
        with self.explained("read", key), answer:
            yield from answer.raw.stream(PIECE, decode_content=packed_on_the_way)

    def _request(self, method: str, address: str, **options: Any) -> Any:
        answer = self._session().request(method, address, timeout=self.timeout, **options)
        answer.raise_for_status()
        return answer

    @property
    def _one_try(self) -> dict[str, Any]:
        """The engine makes the further attempts. The library would go on for minutes."""
        return {"timeout": self.timeout, "retry": None}

    def _blob(self, key: str) -> Any:
        return self._client().bucket(self.name).blob(key)

    def _client(self) -> Any:
        def start() -> Any:
            # The session has the credentials. The endpoint is always given, so that no variable can redirect them.
            options = {"api_endpoint": self.settings["endpoint"] or "https://storage.googleapis.com"}
            unused = AnonymousCredentials()  # type: ignore[no-untyped-call]
            client = Client(None, unused, self._session(), client_options=options)
            client._bucket_metadata_cache = None  # It would read the bucket's metadata, only to label traces.
            return client

        return self._kept("client", start)

    def _session(self) -> Any:
        def start() -> Any:
            # A token that was given cannot be renewed, and a body that was streamed cannot be sent again.
            session: Any = _HttpSession(self._credentials(), refresh_status_codes=())  # type: ignore[no-untyped-call]
            for scheme in ("http://", "https://"):
                session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=self.settings["concurrency"]))
            return session

        return self._kept("session", start)

    def _credentials(self) -> Any:
        if self.settings["anonymous"]:
            return AnonymousCredentials()  # type: ignore[no-untyped-call]
        if self.settings["token"]:
            return credentials.Credentials(self.settings["token"])  # type: ignore[no-untyped-call]
        if not self.settings["key_file"]:
            return google.auth.default(_SCOPES)[0]
        path = local_folder(self.settings["key_file"], self.root_config)
        try:
            return service_account.Credentials.from_service_account_file(path, scopes=_SCOPES)  # type: ignore[no-untyped-call]
        except (OSError, ValueError):
            raise Transient(f"{path} cannot be read as a service account's JSON key. Check `key_file`.") from None

    def _status_of(self, error: Exception) -> tuple[int | None, str]:
        if not isinstance(answer := getattr(error, "response", None), requests.Response):
            return None, str(error)
        with suppress(ValueError, KeyError, TypeError):
            return answer.status_code, answer.json()["error"]["message"]
        return answer.status_code, answer.reason


def _if_absent(overwrite: bool) -> dict[str, int]:
    """An object that does not exist has generation 0."""
    return {} if overwrite else {"if_generation_match": 0}


def _entry(found: Mapping[str, Any]) -> FileEntry:
    """By the generation's time of creation, which an edit of the metadata leaves alone."""
    created = datetime.fromisoformat(found["timeCreated"]).timestamp()
    return FileEntry(found["name"], int(found.get("size", 0)), created, str(found["generation"]))
