"""The set-up screen. The form stays in the browser, and each of its buttons gets back only what it has to show."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from forebay.api.draft_places import KINDS, kind_of
from forebay.api.draft_sample import DraftSample, NameReading
from forebay.api.drafts import NOT_COPIED, PipelineDraft, findings
from forebay.api.editable import editable
from forebay.api.reloading import Effects, effects_of, touches_rows
from forebay.api.setup import Finding
from forebay.api.suggesting import suggestion
from forebay.api.trial import Trial, try_draft
from forebay.config.project import BadConfig, Mistake
from forebay.errors import ForebayError
from forebay.text.redaction import redact
from forebay.web import connection_fields, fields, form, form_columns
from forebay.web.auto_configure import merging_by, sort_suggestions
from forebay.web.console import Console, TheConsole
from forebay.web.form_columns import ColumnRow
from forebay.web.marks import field_for, in_screen_words
from forebay.web.rendering import fragment, link, page

router = APIRouter(include_in_schema=False)


class Sent(BaseModel):
    """The form as it stands."""

    base: str | None
    version: str
    values: dict[str, str]
    columns: list[ColumnRow]
    choice: str | None = None  # The file to preview, the feed to configure, or the answer to a review
    filled: dict[str, str] = {}  # What Auto Configure has put in so far
    seen: str | None = None  # The token of the effects that the review showed

    def draft(self, console: Console) -> PipelineDraft:
        changes = form.changes(editable(console.file, self.base).settings, self.values, self.columns)
        return PipelineDraft(console.file, self.values.get("name", "").strip(), changes, self.base)

    def whole_draft(self, console: Console) -> PipelineDraft:
        """The draft with all its settings. Raises BadConfig even for mistakes that would not stop a preview."""
        if problem := form.date_problem(self.values):
            raise BadConfig([Mistake((problem.setting,), problem.message)])
        return self.draft(console)

    def answer(self, problems: Iterable[Finding] = (), **more: Any) -> Response:
        placed = [
            {
                "field": field_for(each, self.values, self.columns),
                "message": in_screen_words(each.message, each.setting),
            }
            for each in problems
        ]
        return JSONResponse({"problems": placed, **more})


@router.get("/setup")
def setup(
    request: Request,
    console: TheConsole,
    pipeline: str | None = None,
    copy: str | None = None,
    saved: bool = False,
    ready: bool = False,
) -> Response:
    base = pipeline or copy
    found = editable(console.file, base)
    connections = found.settings["connections"] or [{"url": ""}]
    values = form.values_of(found.settings) | {"name": pipeline or ""}
    return page(
        request,
        "setup.html",
        pipeline=pipeline,
        base=base,
        saved=saved,
        ready=ready,
        editable=found,
        kept=[key for key in found.kept if pipeline or key not in NOT_COPIED],
        values=values,
        columns=[row.model_dump() for row in form_columns.rows_of(found.settings)],
        connections=[(each, kind_of(each)) for each in connections],
        kinds=KINDS,
        fields=fields,
        connection_fields=connection_fields,
    )


@router.post("/setup/preview")
def preview(request: Request, console: TheConsole, sent: Sent) -> Response:
    try:
        sample = console.sampler.sample(sent.draft(console), sent.choice)
    except BadConfig as error:
        return sent.answer(findings(error))
    detected = {
        name: field.written(sample.dialect.get(name.removeprefix("format.")))
        for name, field in fields.FIELDS.items()
        if name.startswith("format.") and name.count(".") == 1 and field.control not in ("properties", "list")
    }
    return sent.answer(
        [*sample.problems, *filter(None, [form.date_problem(sent.values)])],
        preview=fragment(request, "setup/preview.html", sample=sample, file_type=sent.values.get("file_type")),
        dates=fragment(request, "setup/dates.html", sample=sample, characters=_characters),
        detected=detected | {"format": sample.dialect.get("type", "")} | _indices(sample),
        columns=[
            {"column": name, "source": sample.headings.get(name, name), "type": kind}
            for name, kind in sample.found.items()
        ],
        has_names=sample.has_names,
    )


@router.post("/setup/suggest")
def suggest(request: Request, console: TheConsole, sent: Sent) -> Response:
    # What is about to be filled in cannot be in the way, however wrong it is now.
    shown = editable(console.file, sent.base).settings
    kept = ("name", "match", "pattern", "regex", "file_type", "archive_password", "connections.")
    values = form.values_of(shown | {"connections": []})
    values |= {name: text for name, text in sent.values.items() if name.startswith(kept)}
    try:
        draft = sent.model_copy(update={"values": values, "columns": form_columns.rows_of(shown)}).draft(console)
        found = suggestion(draft, console.sampler, sent.choice)
    except BadConfig as error:
        return sent.answer(findings(error))
    suggested, is_saved = form.values_of(found.settings, found.archive), draft.name == sent.base
    outcome = sort_suggestions(suggested, sent.values, sent.filled, is_saved, found.selection_fits)
    if found.key and not sent.values.get("write.mode"):
        outcome.offered.append(merging_by(found.key))
    return sent.answer(
        values={name: text for change in outcome.filled for name, text in change.values.items()},
        name=found.feed,
        found=fragment(request, "setup/found.html", found=found, outcome=outcome, is_saved=is_saved),
    )


@router.post("/setup/validate")
def validate(request: Request, console: TheConsole, sent: Sent) -> Response:
    try:
        check = try_draft(sent.whole_draft(console), console.sampler)
    except BadConfig as error:
        return sent.answer(findings(error))
    checked = fragment(request, "setup/checked.html", check=check)
    return sent.answer(check.problems, checked=checked, tried=check.tried)


@router.post("/setup/save")
def save(request: Request, console: TheConsole, sent: Sent) -> Response:
    """A draft that would not run, or that matters to loaded rows, is saved only with a `choice` from its review."""
    try:
        draft = sent.whole_draft(console)
        draft.revision.expect(sent.version)
        draft.check()
    except BadConfig as error:
        return sent.answer(findings(error))
    is_ready = False
    if not sent.choice:
        check, effects = _review(console, draft)
        if check.problems or effects:
            review = fragment(request, "setup/review.html", problems=check.problems, effects=effects, saves=True)
            return sent.answer(check.problems, review=review)
        is_ready = bool(check.tried and not check.warnings)
    draft.save(sent.version)
    if sent.choice == "reload":
        return _start_reload(console, sent, draft.name)
    return sent.answer(next=link("/setup", pipeline=draft.name, saved=1, ready=1 if is_ready else None))


@router.post("/setup/reload")
def reload(request: Request, console: TheConsole, sent: Sent) -> Response:
    """Handle the Reload button, which uses the saved settings and not those in the form."""
    draft = PipelineDraft(console.file, sent.base or "", {}, sent.base)
    draft.revision.expect(sent.version)
    if sent.choice:
        return _start_reload(console, sent, draft.name)
    effects = effects_of(draft)
    return sent.answer(review=fragment(request, "setup/review.html", problems=[], effects=effects, saves=False))


def _review(console: Console, draft: PipelineDraft) -> tuple[Trial, Effects | None]:
    try:
        check = try_draft(draft, console.sampler)
    except BadConfig as error:  # A variable that is not set here
        return Trial(draft.name, problems=findings(error)), None
    try:
        return check, effects_of(draft) if touches_rows(draft) else None
    except (ForebayError, OSError) as error:
        check.problems = check.problems or [Finding("", redact(str(error)))]
        return check, None


def _start_reload(console: Console, sent: Sent, pipeline: str) -> Response:
    return sent.answer(next=link("/run", run=console.runs.reload(console.project(), pipeline, sent.seen).id))


def _characters(reading: NameReading) -> Iterator[tuple[str, str, int]]:
    """Each with what it was picked as, and with its index in the name, which is negative in a folder."""
    name_start = reading.path.rfind("/") + 1
    spans = {"hour": reading.hour_span, "date": reading.span}
    for at, character in enumerate(reading.path):
        picked = next((part for part, span in spans.items() if span and span[0] <= at < span[1]), "")
        yield character, picked, at - name_start


def _indices(sample: DraftSample) -> dict[str, str]:
    """Where the date was found, for someone who goes on to choose it by index."""
    for reading in sample.dates:
        name_start = reading.path.rfind("/") + 1
        if reading.date and reading.span and reading.span[0] >= name_start:
            return {"date.index": f"{reading.span[0] - name_start}-{reading.span[1] - 1 - name_start}"}
    return {}
