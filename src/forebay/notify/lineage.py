"""Turns the ledger's events into OpenLineage run events, with files as inputs and tables as outputs."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from forebay.model import NEEDS_A_PERSON, Event
from forebay.notify.message import iso
from forebay.text.redaction import redact

EVENTS = ("loaded", "undone", *NEEDS_A_PERSON)
MOST_FILES = 1000  # In one run, since servers limit the size of a request
_SPEC = "https://openlineage.io/spec"
_FACET_VERSIONS = {
    "JobTypeJobFacet": "2-0-4",
    "ErrorMessageRunFacet": "1-0-1",
    "OutputStatisticsOutputDatasetFacet": "1-0-2",
}


class Dataset(NamedTuple):
    namespace: str
    name: str


class Datasets(Protocol):
    """Names things as other producers of lineage do. Both methods may raise ForebayError."""

    def file(self, pipeline: str, connection: str, path: str) -> Dataset: ...

    def outputs(self, pipeline: str, table: str) -> list[Dataset]:
        """The table, and then any history table. Without a table, the place to which the pipeline copies its files."""


def endpoint(url: str) -> str:
    """The URL to post to. An address without a path gets OpenLineage's usual one."""
    parts = urlsplit(url.strip())
    return url if parts.path.strip("/") else parts._replace(path="/api/v1/lineage").geturl()


def runs(events: Sequence[Event]) -> Iterator[list[Event]]:
    """Group events into runs. The files of one commit are one run, and each file that failed is a run of its own."""
    groups: dict[tuple[str, ...], list[Event]] = {}
    for event in events:
        commit = event.id.rpartition("-")[0]  # The id of a receipt's event is its commit's token and its number.
        groups.setdefault((commit or event.id, event.event, event.pipeline, event.table), []).append(event)
    for group in groups.values():
        yield from (group[start : start + MOST_FILES] for start in range(0, len(group), MOST_FILES))


@dataclass(frozen=True)
class Lineage:
    namespace: str  # Of the jobs
    datasets: Datasets

    def run_events(self, run: Sequence[Event]) -> list[dict[str, Any]]:
        """The START of a run and its end. They are the same whenever they are sent again."""
        first, ended = run[0], max(event.at for event in run)
        identity = {"runId": str(uuid.uuid5(uuid.NAMESPACE_URL, f"urn:forebay:event:{first.id}"))}
        files = [event for event in run if event.path and event.event != "undone"]
        inputs = dict.fromkeys(self.datasets.file(event.pipeline, event.connection, event.path) for event in files)
        tables = first.table.split(", ")  # An archive that failed may have been meant for several.
        outputs = [each._asdict() for table in tables for each in self.datasets.outputs(first.pipeline, table)]
        start = {
            "eventType": "START",
            "eventTime": iso(ended - 0.001),  # Only the end's time is known, and servers order events by time.
            "producer": _producer(),
            "schemaURL": f"{_SPEC}/2-0-2/OpenLineage.json#/$defs/RunEvent",
            "run": identity,
            "job": self._job(first),
            "inputs": [each._asdict() for each in inputs],
            "outputs": outputs,
        }
        end = start | {"eventType": "COMPLETE", "eventTime": iso(ended)}
        if first.event in NEEDS_A_PERSON:
            message = redact(f"{first.event}: {first.reason}")
            error = _facet("ErrorMessageRunFacet", message=message, programmingLanguage="PYTHON")
            end |= {"eventType": "FAIL", "run": identity | {"facets": {"errorMessage": error}}}
        elif first.event == "loaded" and first.table and outputs:
            statistics = _facet("OutputStatisticsOutputDatasetFacet", rowCount=sum(event.rows for event in run))
            end["outputs"] = [outputs[0] | {"outputFacets": {"outputStatistics": statistics}}, *outputs[1:]]
        return [start, end]

    def _job(self, event: Event) -> dict[str, Any]:
        table = "" if ", " in event.table else event.table
        name = ".".join(filter(None, (event.pipeline, table, "undo" if event.event == "undone" else "")))
        kind = _facet("JobTypeJobFacet", processingType="BATCH", integration="FOREBAY", jobType="JOB")
        return {"namespace": self.namespace, "name": name, "facets": {"jobType": kind}}


@cache
def _producer() -> str:
    return f"urn:forebay:{version('forebay')}"


def _facet(kind: str, **fields: Any) -> dict[str, Any]:
    schema = f"{_SPEC}/facets/{_FACET_VERSIONS[kind]}/{kind}.json#/$defs/{kind}"
    return {"_producer": _producer(), "_schemaURL": schema, **fields}
