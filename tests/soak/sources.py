"""The sources, as a sender writes to them: whole files at once, and never through a proxy."""

import itertools
import os
from contextlib import contextmanager, nullcontext

from tests.servers import places


class Folder:
    server = port = None

    def __init__(self, servers):
        self.place = places.local(servers)

    def connection(self, folder, port):
        self.place.put(f"{folder}/.keep", b"")
        return self.place.at(folder)

    def put(self, path, content):
        draft = self.place.folder / ".draft"
        draft.write_bytes(content)
        self._stamp(draft)
        draft.replace(self.place.folder / path)

    def _stamp(self, path):
        pass

    def rename(self, path, new_path):
        (self.place.folder / path).replace(self.place.folder / new_path)

    def remove(self, path):
        (self.place.folder / path).unlink(missing_ok=True)

    def names(self, folder):
        return {name for name in os.listdir(self.place.folder / folder) if name[0] != "." and name != "done"}

    def kept(self):
        return nullcontext()


class Sftp(Folder):
    server = "sshd"

    def __init__(self, servers):
        self.place, self.port = places.sftp(servers), servers("sshd")["SFTP_PORT"]
        self._clock = itertools.count(1_600_000_000)

    def connection(self, folder, port):
        config = self.place._replace(config=super().connection(folder, port)).on_port(port)
        del config["known_hosts"]  # It names the server's port, and not the proxy's.
        return config | {"verify_host_key": False, "timeout": 2}

    def _stamp(self, path):
        # SFTP tells whole seconds. A real sender's versions are kept apart by `settle`, which would slow the run.
        os.utime(path, (at := next(self._clock), at))


class S3:
    server = "moto"

    def __init__(self, servers):
        self.place = places.s3(servers)
        self.port = self.place.config["endpoint"].rpartition(":")[2]
        self._bucket, self._prefix = self.place.config["url"].removeprefix("s3://").split("/")
        self._client = places.s3_client(self.place.config["endpoint"])

    def connection(self, folder, port):
        return self.place._replace(config=self.place.at(folder)).on_port(port) | {"timeout": 2}

    def put(self, path, content):
        self.place.put(path, content)

    def rename(self, path, new_path):
        self.put(new_path, self._content(path))
        self.remove(path)

    def remove(self, path):
        self._client.delete_object(Bucket=self._bucket, Key=f"{self._prefix}/{path}")

    def names(self, folder):
        return {path.partition("/")[2] for path in self._paths(f"{folder}/", Delimiter="/")}

    @contextmanager
    def kept(self):
        """Around a restart, in which moto forgets its objects. They come back with new times."""
        contents = {path: self._content(path) for path in self._paths("")}
        yield
        for path, content in contents.items():
            self.put(path, content)

    def _paths(self, prefix, **options):
        paginator = self._client.get_paginator("list_objects_v2")
        pages = paginator.paginate(Bucket=self._bucket, Prefix=f"{self._prefix}/{prefix}", **options)
        return [found["Key"].partition("/")[2] for page in pages for found in page.get("Contents", ())]

    def _content(self, path):
        return self._client.get_object(Bucket=self._bucket, Key=f"{self._prefix}/{path}")["Body"].read()
