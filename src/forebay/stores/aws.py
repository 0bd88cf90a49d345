"""The way to an S3 bucket: credentials, region and endpoint, found by botocore's rules and handed to obstore too."""

from __future__ import annotations

import re
import threading
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from obstore.store import S3Store

from forebay.errors import Transient
from forebay.stores.obstore_bucket import store_options

if not find_spec("botocore"):  # It is slow to import, and many runs never need it.
    raise ModuleNotFoundError(name="botocore")

_KEYS = ("access_key", "secret_key", "session_token")
_CREDENTIALS_LAST = timedelta(minutes=9)  # botocore renews its own when they have ten minutes left.
_USUAL_ENDPOINT = re.compile(r"https://s3(\.[\w-]+)?\.amazonaws\.com")


def is_directory_bucket(bucket: str) -> bool:
    return bucket.endswith("--x-s3")


def addressing(bucket: str, endpoint: str) -> dict[str, Any]:
    """obstore's settings for the endpoint that botocore chose. By itself it knows only the usual one."""
    if _USUAL_ENDPOINT.fullmatch(endpoint):
        return {"s3_express": True} if is_directory_bucket(bucket) else {}
    if endpoint.startswith("https://s3-fips."):  # These know a bucket only as part of the host's name.
        return {"aws_endpoint_url_s3": endpoint.replace("://", f"://{bucket}."), "virtual_hosted_style_request": True}
    return {"aws_endpoint_url_s3": endpoint}


@cache
def _loader(data_path: str | None) -> Any:
    """It holds only descriptions of the services, which each session would take a tenth of a second to read anew."""
    return import_module("botocore.loaders").create_loader(data_path)


class Aws:
    """The credentials, region and clients for one bucket. Each is looked up on first use. Safe for threads."""

    def __init__(self, settings: Mapping[str, Any], bucket: str, connections: int) -> None:
        self._settings, self._bucket, self._connections = settings, bucket, connections
        self._lock = threading.RLock()
        self._clients: dict[str | None, Any] = {}

    @property
    def is_amazon(self) -> bool:
        """Whether this is AWS itself, rather than a compatible store.

        A profile or a variable may also set an endpoint.
        """
        return bool(re.search(r"\.amazonaws\.com|\.api\.aws", self._settings["endpoint"] or self._endpoint()))

    def client(self, region: str | None = None) -> Any:
        with self._lock:
            if region not in self._clients:
                self._clients[region] = self._new_client(region)
            return self._clients[region]

    def queue_client(self, endpoint: str, region: str | None, long_poll: float) -> Any:
        """A new client for SQS, which waits out a poll of `long_poll` seconds."""
        timeout = self._settings["timeout"]
        config = import_module("botocore.config").Config(
            connect_timeout=timeout,
            read_timeout=timeout + long_poll,
            retries={"total_max_attempts": 2, "mode": "standard"},
        )
        with self._lock:
            region = region or self._settings["region"] or self._session.get_config_variable("region") or "us-east-1"
            return self._session.create_client("sqs", region, endpoint_url=endpoint, config=config)

    def new_store(self, prefix: str | None, timeout: float) -> Any:
        endpoint = self._settings["endpoint"] or self._endpoint(self._region)
        config: Any = {"region": self._region, "skip_signature": self._settings["anonymous"]}
        config |= addressing(self._bucket, endpoint)
        if (
            self.is_amazon
        ):  # Object Lock takes no upload without a checksum. Many compatible stores do not know this one.
            config["checksum_algorithm"] = "SHA256"
        options = store_options({**self._settings, "endpoint": endpoint}, timeout)
        if endpoint.startswith("https://") and (certificates := self._certificates()):
            options["client_options"]["root_certificate"] = certificates
        if not self._settings["anonymous"]:
            self._credentials()  # Fails here, where the cause is still plain.
            options["credential_provider"] = self._credentials
        return S3Store(self._bucket, prefix=prefix, config=config, **options)

    def close(self) -> None:
        with self._lock:
            for client in self._clients.values():
                client.close()

    @cached_property
    def _session(self) -> Any:
        session = import_module("botocore.session").Session(profile=self._settings["profile"])
        session.register_component("data_loader", _loader(session.get_config_variable("data_path")))
        if self._settings["access_key"]:
            session.set_credentials(*(self._settings[name] for name in _KEYS))
        return session

    @cached_property
    def _region(self) -> str:
        """AWS names a bucket's region even in a refusal. obstore, unlike botocore, follows no redirect."""
        if self._settings["region"]:
            return str(self._settings["region"])
        client, answer = self.client(), {}
        if self.is_amazon:
            try:
                answer = client.head_bucket(Bucket=self._bucket)
            except client.exceptions.ClientError as error:
                answer = error.response
        headers = answer.get("ResponseMetadata", {}).get("HTTPHeaders", {})
        return str(headers.get("x-amz-bucket-region", client.meta.region_name))

    def _endpoint(self, region: str | None = None) -> str:
        return str(self.client(region).meta.endpoint_url)

    def _certificates(self) -> bytes | None:
        with self._lock:
            path = self._session.get_config_variable("ca_bundle")
        return Path(path).read_bytes() if path else None

    def _credentials(self) -> Any:
        if self._settings["access_key"]:
            key, secret, token = (self._settings[name] for name in _KEYS)
            return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": None}
        with self._lock:
            found = self._session.get_credentials()
        if found is None:
            raise Transient("No AWS credentials were found. Give `access_key` and `secret_key`, or `profile`.")
        key, secret, token, *_ = found.get_frozen_credentials()
        expires_at = datetime.now(UTC) + _CREDENTIALS_LAST
        return {"access_key_id": key, "secret_access_key": secret, "token": token, "expires_at": expires_at}

    def _new_client(self, region: str | None) -> Any:
        settings = self._settings
        config = import_module("botocore.config").Config(
            # Naming a signature would rule out the one that directory buckets need.
            signature_version=import_module("botocore").UNSIGNED if settings["anonymous"] else None,
            connect_timeout=settings["timeout"],
            read_timeout=settings["timeout"],
            retries={"total_max_attempts": 2, "mode": "standard"},
            max_pool_connections=self._connections,
            # Many compatible stores do not know the newer checksums.
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        region = region or settings["region"] or self._session.get_config_variable("region") or "us-east-1"
        return self._session.create_client("s3", region, endpoint_url=settings["endpoint"], config=config)
