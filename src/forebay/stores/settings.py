"""The settings of each cloud's buckets, for sources and destinations alike."""

from __future__ import annotations

import re
from typing import NamedTuple, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from forebay.text.units import Duration

_URL = re.compile(r"\w+://(?P<bucket>[\w.$-]+)(?:@(?P<account>[\w-]+)\.(?P<domain>[\w.-]+))?(?:/(?P<prefix>.*))?", re.S)
_AZURE_HOST = re.compile(r"\w+://[^/@]+\.(?:dfs|blob)\.core\.[^/@]+(?:/|$)")


class BucketUrl(NamedTuple):
    bucket: str
    account: str | None
    domain: str | None
    prefix: str

    @classmethod
    def of(cls, url: str) -> BucketUrl:
        """The prefix is taken as it is written, as the clouds' own tools take it."""
        if not (found := _URL.fullmatch(url)):
            raise ValueError("The URL should look like scheme://bucket/prefix. Credentials are settings of their own")
        return cls(found["bucket"], found["account"], found["domain"], (found["prefix"] or "").strip("/"))


class RemoteSettings(BaseModel, extra="forbid", coerce_numbers_to_str=True, defer_build=True):
    url: str
    timeout: Duration = Field(30, description="How long to wait for a silent server.")

    @field_validator("timeout")
    @classmethod
    def _is_of_use(cls, timeout: float) -> float:
        if not 0 < timeout <= 86400:
            raise ValueError("This should be greater than 0, and at most 1d")
        return timeout


class BucketSettings(RemoteSettings):
    endpoint: str | None = Field(None, description="The service's address, if it is not the public cloud's.")
    anonymous: bool = Field(False, description="Send no credentials, for a public bucket.")
    concurrency: int = Field(16, ge=1, le=256, description="How many files to transfer at once.")

    @field_validator("url")
    @classmethod
    def _names_a_bucket(cls, url: str) -> str:
        BucketUrl.of(url)
        return url

    @field_validator("endpoint")
    @classmethod
    def _is_http(cls, endpoint: str | None) -> str | None:
        if endpoint and not re.fullmatch(r"https?://[^\s/]+(/\S*)?", endpoint):
            raise ValueError("The endpoint should look like https://host:port")
        return endpoint and endpoint.rstrip("/")


class S3Settings(BucketSettings):
    url: str = Field(description="s3://bucket/prefix.")
    region: str | None = Field(None, description="The bucket's region. By default it is looked up.")
    access_key: str | None = Field(None, description="The access key's id. Without it, AWS's usual chain is used.")
    secret_key: str | None = Field(None, description="The access key's secret.")
    session_token: str | None = Field(None, description="The token that comes with temporary keys.")
    profile: str | None = Field(None, description="A profile in ~/.aws/config or ~/.aws/credentials.")

    @model_validator(mode="after")
    def _has_both_keys(self) -> Self:
        if bool(self.access_key) != bool(self.secret_key):
            raise ValueError("Give both `access_key` and `secret_key`, or neither")
        return self


class AzureSettings(BucketSettings):
    url: str = Field(description="az://container/prefix, or abfss://container@account.dfs.core.windows.net/prefix.")
    account: str | None = Field(None, description="The storage account, unless the URL names it.")
    key: str | None = Field(None, description="The account's key. Without credentials, Azure's usual ones are tried.")
    sas_token: str | None = Field(None, description="A shared access signature.")
    tenant_id: str | None = Field(None, description="The tenant of a service principal.")
    client_id: str | None = Field(None, description="The id of a service principal or a managed identity.")
    client_secret: str | None = Field(None, description="The service principal's secret.")
    azure_cli: bool = Field(False, description="Use the account that `az login` signed in.")

    @model_validator(mode="after")
    def _names_a_container(self) -> Self:
        if _AZURE_HOST.match(self.url):
            raise ValueError("The container comes first: abfss://container@account.dfs.core.windows.net/prefix")
        if self.client_secret and not (self.client_id and self.tenant_id):
            raise ValueError("`client_secret` needs `client_id` and `tenant_id`")
        return self


class GcsSettings(BucketSettings):
    url: str = Field(description="gs://bucket/prefix.")
    key_file: str | None = Field(
        None, description="A service account's JSON key. Without it, Application Default Credentials are used."
    )
    token: str | None = Field(None, description="An OAuth access token, which is not renewed.")
