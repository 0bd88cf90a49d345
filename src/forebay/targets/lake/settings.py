"""The settings that both lakes have."""

from __future__ import annotations

from pydantic import BaseModel, Field


class LakeSettings(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    url: str
    adopt_again: list[str] = Field(
        [], description="Tables to keep using although their receipts are lost. Files at the source load again."
    )
