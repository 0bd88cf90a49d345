"""What sources and targets share: how they are made from a config, and how that config is checked."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from forebay.errors import ValidationError, ValidationMessage

if TYPE_CHECKING:
    from pydantic import BaseModel


class Adapter:
    """The base of sources and targets.

    `config` holds the adapter's own settings, as `clean` left them, and `root_config` the whole config. Relative paths
    start at `root_config["folder"]`.
    """

    schema: ClassVar[type[BaseModel] | None] = None

    def __init__(self, config: dict[str, Any], root_config: Mapping[str, Any]) -> None:
        """Store the settings. This must not connect to anything, or fail."""
        self.config, self.root_config = config, root_config

    @classmethod
    def clean(cls, config: dict[str, Any], root_config: Mapping[str, Any]) -> list[ValidationMessage]:
        """Check `config` without connecting to anything, and insert its defaults.

        This default validates it against `schema`.
        """
        if cls.schema is None:
            return []
        import pydantic

        from forebay.text.config_errors import explain

        try:
            config.update(cls.schema.model_validate(config).model_dump())
        except pydantic.ValidationError as error:
            return [ValidationError(".".join(map(str, path)), text) for path, text in explain(error, cls.schema)]
        return []

    def close(self) -> None:
        """Let go of sockets, files and locks. Built-in adapters take them again when next used."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
