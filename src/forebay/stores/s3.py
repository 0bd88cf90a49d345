"""Amazon S3 and compatible stores.

obstore makes the requests that come once per file, for far less processor time than botocore. botocore does what
obstore cannot: keys of any spelling, directory buckets, and uploads that are conditional and can be aborted.
"""

from __future__ import annotations

import base64
import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from forebay.errors import Conflict, ForebayError, Transient
from forebay.model import FileEntry
from forebay.stores.aws import Aws, is_directory_bucket
from forebay.stores.bucket import PAGE, PIECE, Denied, Missing
from forebay.stores.obstore_bucket import ObstoreBucket
from forebay.stores.s3_uploads import MultipartBucket, Uploads
from forebay.stores.settings import S3Settings

_BEYOND_OBSTORE = re.compile(r"(?:^|/)\.{0,2}(?:/|$)|[\x00-\x1f\x7f]")
_LARGEST_COPY = 5 << 30
_WANTS_CHECKSUM = re.compile("Content-?MD5|x-amz-checksum", re.IGNORECASE)
_IF_ABSENT = {"IfNoneMatch": "*"}


class S3Bucket(ObstoreBucket, MultipartBucket):
    settings_class = S3Settings
    most_parts = 10_000
    ca_variable = "AWS_CA_BUNDLE"

    def __init__(self, config: Mapping[str, Any], root_config: Mapping[str, Any]) -> None:
        super().__init__(config, root_config)
        self._heeds_conditions: bool | None = None
        self._wants_md5 = False
        self._uploads = Uploads(self)
        self._is_directory = is_directory_bucket(self.name)

    def list(self, folder: str, after: str = "") -> Iterable[FileEntry]:
        # A directory bucket lists in no order, and refuses a starting point.
        start = {"StartAfter": after} if after and not self._is_directory else {}
        with self.explained("list", folder):
            pages = self._aws().client().get_paginator("list_objects_v2")
            for page in pages.paginate(Bucket=self.name, Prefix=folder, MaxKeys=PAGE, **start):
                for found in page.get("Contents", ()):
                    if not found["Key"].endswith("/"):
                        yield _entry(found["Key"], found["Size"], found)

    def head(self, key: str) -> FileEntry | None:
        if self._suits_obstore(key):
            return super().head(key)
        with suppress(Missing):
            found = self.call("read", "head_object", key)
            return _entry(key, found["ContentLength"], found)
        return None

    def read(self, key: str, etag: str | None = None) -> Iterator[bytes]:
        if self._suits_obstore(key):
            return super().read(key, etag)
        found = self.call("read", "get_object", key, **({"IfMatch": f'"{etag}"'} if etag else {}))
        return self._pieces(key, found["Body"].iter_chunks(PIECE))

    def delete(self, key: str, etag: str | None = None) -> None:
        condition = {"IfMatch": f'"{etag}"'} if etag and self._is_aws() else {}
        with suppress(Missing):
            self.call("delete", "delete_object", key, **condition)

    def copy(self, source: FileEntry, key: str) -> None:
        origin = {"CopySource": {"Bucket": self.name, "Key": source.path}, "CopySourceIfMatch": f'"{source.etag}"'}
        if source.size > _LARGEST_COPY:
            self._uploads.copy(key, origin, source.size)
        else:
            self.expect_absent(key)
            self.call("copy to", "copy_object", key, **origin, **(_IF_ABSENT if self._is_aws() else {}))

    def put(self, key: str, data: bytes, overwrite: bool) -> None:
        if overwrite or self._heeds_conditions or self._is_aws():
            return self._put(key, data, overwrite)
        self.expect_absent(key)
        if self._heeds_conditions is False:
            return self._put(key, data, True)
        return self._put_and_learn(key, data)

    def put_in_parts(self, key: str, local_path: str, part_size: int, overwrite: bool) -> None:
        self._uploads.send(key, local_path, part_size, overwrite)

    def begin_parts(self, key: str, local_path: str, part_size: int) -> None:
        self._uploads.begin(key, local_path, part_size)

    def close(self) -> None:
        self._uploads.close()
        super().close()

    def sweep(self, older_than: float) -> None:
        self._uploads.sweep(older_than)

    def check(self) -> None:
        if self._is_directory:
            return super().check()
        with self.explained("list", self.folder):
            self._store().list_with_delimiter(f"{self.folder}.forebay-check")
        return None

    def if_absent(self, key: str) -> dict[str, str]:
        """The condition that keeps an upload in parts from replacing `key`.

        A compatible store may ignore it even if it heeds it in a plain write. So for those, this also checks for the
        key.
        """
        if not self._is_aws():
            self.expect_absent(key)
        return _IF_ABSENT if self._heeds_conditions or self._is_aws() else {}

    def checksum_of(self, pieces: Iterable[bytes]) -> dict[str, str]:
        """The checksum argument, which a bucket with Object Lock requires and a directory bucket refuses."""
        if self._is_directory:
            return {}
        md5 = hashlib.md5(usedforsecurity=False)
        for piece in pieces:
            md5.update(piece)
        return {"ContentMD5": base64.b64encode(md5.digest()).decode()}

    def call(self, verb: str, operation: str, key: str, **arguments: Any) -> Any:
        with self.explained(verb, key):
            return getattr(self._aws().client(), operation)(Bucket=self.name, Key=key, **arguments)

    def new_store(self, prefix: str | None, timeout: float) -> Any:
        return self._aws().new_store(prefix, timeout)

    def _aws(self) -> Aws:
        return self._kept("aws", lambda: Aws(self.settings, self.name, self.settings["concurrency"] + Uploads.AT_ONCE))

    def _suits_obstore(self, key: str) -> bool:
        return not self._is_directory and not _BEYOND_OBSTORE.search(key)

    def _put(self, key: str, data: bytes, overwrite: bool) -> None:
        if self._suits_obstore(key) and not self._wants_md5:
            try:
                return super().put(key, data, overwrite)
            except Transient as error:
                if not _WANTS_CHECKSUM.search(str(error)):
                    raise
                self._wants_md5 = True  # A compatible store with Object Lock. obstore cannot send an MD5.
        condition = {} if overwrite else _IF_ABSENT
        self.call("write", "put_object", key, Body=data, **self.checksum_of([data]), **condition)
        return None

    def _fault(self, verb: str, key: str, status: int | None, said: str) -> ForebayError:
        fault = super()._fault(verb, key, status, said)
        if isinstance(fault, Denied) and verb == "copy to":
            return Denied(
                f"{fault} A move keeps an object's tags, so for a tagged one it also takes s3:GetObjectTagging and "
                "s3:PutObjectTagging."
            )
        return fault

    def _put_and_learn(self, key: str, data: bytes) -> None:
        """Compatible stores may refuse `If-None-Match`, or ignore it. Writing the same bytes twice shows which."""
        try:
            self._put(key, data, False)
        except Transient as error:
            if not re.search("Not ?Implemented", str(error)):
                raise
            self._heeds_conditions = False
            return self._put(key, data, True)
        if len(data) <= PIECE and self._heeds_conditions is None:
            try:
                self._put(key, data, False)
                self._heeds_conditions = False
            except Conflict:
                self._heeds_conditions = True
            except Transient:
                pass  # The object is written, and the next one can settle the question.
        return None

    def _is_aws(self) -> bool:
        with self.explained("open", self.prefix):
            return self._aws().is_amazon

    def _status_of(self, error: Exception) -> tuple[int | None, str]:
        answer = getattr(error, "response", None)
        if isinstance(answer, dict) and "Error" in answer:
            said = ": ".join(filter(None, (answer["Error"].get("Code"), answer["Error"].get("Message"))))
            return answer.get("ResponseMetadata", {}).get("HTTPStatusCode"), said
        return super()._status_of(error)


def _entry(key: str, size: int, found: Mapping[str, Any]) -> FileEntry:
    return FileEntry(key, size, int(found["LastModified"].timestamp()), found.get("ETag", "").strip('"') or None)
