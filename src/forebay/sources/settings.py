"""The settings of sources. Those that buckets also have as destinations are in `forebay.stores.settings`."""

from __future__ import annotations

import re
from typing import Self

from pydantic import BaseModel, Field, field_validator, model_validator

from forebay.sources.address import Address
from forebay.stores.settings import RemoteSettings, S3Settings


class LocalSettings(BaseModel, extra="forbid"):
    url: str = Field(description="A folder or a file: a path, or a file:// URL.")
    events: bool = Field(True, description="Whether `watch` listens to the file system, to take a new file at once.")


class S3SourceSettings(S3Settings):
    events: str | None = Field(None, description="The URL of an SQS queue that gets the bucket's events, for `watch`.")

    @field_validator("events")
    @classmethod
    def _names_a_queue(cls, url: str | None) -> str | None:
        if url is not None and not re.fullmatch(r"https?://[^\s/@]+/\S+", url):
            raise ValueError("This should be the queue's URL, such as https://sqs.REGION.amazonaws.com/ACCOUNT/NAME")
        return url


class ServerSettings(RemoteSettings):
    username: str | None = Field(None, description="The account, unless the URL names it.")
    password: str | None = Field(None, description="The account's password.")

    @field_validator("url")
    @classmethod
    def _names_a_server(cls, url: str) -> str:
        Address.of(url)
        return url


class SftpSettings(ServerSettings):
    url: str = Field(description="sftp://user@host:22/folder. A path that starts with /~/ is under the home folder.")
    key_file: str | None = Field(
        None, description="A private key. Without it or a password, the SSH agent and the keys in ~/.ssh are tried."
    )
    passphrase: str | None = Field(None, description="Unlocks `key_file`.")
    known_hosts: str = Field("~/.ssh/known_hosts", description="The file that holds the server's host key.")
    host_key: str | None = Field(None, description="The host key's fingerprint (SHA256:...), in place of known_hosts.")
    verify_host_key: bool = Field(True, description="`false` trusts any server, which is unsafe.")
    legacy_algorithms: bool = Field(
        False, description="Also offer SHA-1 signatures and key exchange and CBC ciphers, for a server with no others."
    )
    pipelined: bool = Field(True, description="False sends one small read at a time, for servers that hang otherwise.")
    concurrency: int = Field(32, ge=1, le=256, description="How many files to copy at once, over one connection.")


class SmbSettings(ServerSettings):
    url: str = Field(description="smb://host:445/share/folder.")
    domain: str | None = Field(None, description="The account's Windows domain.")
    encrypt: bool = Field(False, description="Insist on SMB 3 encryption. It is used anyway if the server asks.")
    concurrency: int = Field(4, ge=1, le=64, description="How many files to copy at once, each on its own connection.")

    @model_validator(mode="after")
    def _names_a_share(self) -> Self:
        if not Address.of(self.url).path.strip("/"):
            raise ValueError("The URL needs a share: smb://host/share/folder")
        return self


class FtpSettings(ServerSettings):
    url: str = Field(description="ftp://host/folder or ftps://host/folder, from the login folder; //folder from root.")
    ca_file: str | None = Field(None, description="PEM certificates to trust in place of the system's, for ftps://.")
    implicit_tls: bool | None = Field(None, description="Start with TLS, without AUTH TLS. By default, on port 990.")
    concurrency: int = Field(4, ge=1, le=64, description="How many files to copy at once, each on its own connection.")

    @model_validator(mode="after")
    def _asks_for_tls_in_the_url(self) -> Self:
        if (self.ca_file or self.implicit_tls) and Address.of(self.url).scheme != "ftps":
            raise ValueError("ftp:// is not encrypted. To use TLS, write ftps://")
        return self
