"""Which of the rows that claim to be totals are totals. The rows are added up in one reading, in bounded memory."""

from __future__ import annotations

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from forebay.errors import BadFile
from forebay.formats.table.claims import Claim
from forebay.formats.table.derived import is_their_mean, is_their_result
from forebay.formats.table.labels import Label, is_result, label_of
from forebay.formats.table.tally import NOTHING, Fit, RunningSums, exceeds, exceeds_the_sums, fit, reaches_a_sum, sum_of

_SETTING = "Set format.totals to keep to load such rows, or to drop to leave them out."
_OFTEN = 100  # A label that has failed to add up this often is a name or a category, and is no longer looked into
_CHANCE = 10  # If more than one in this many add up, the label marks totals, and the others are in doubt
_MOST_LEVELS = 8
MOST_HEADINGS = 10


class _Proof(IntEnum):
    NONE = 0
    WEAK = 1  # It agrees with a single row, or with zeros
    FIRM = 2


@dataclass
class _ClaimScore:
    """How the claims with one label in one column have fared."""

    firm: list[int] = field(default_factory=list)  # Lines
    weak: list[int] = field(default_factory=list)
    failed: int = 0
    doubt: BadFile | None = None  # About the first that failed, if it does not read as a record
    chance: BadFile | None = None  # About one whose sum is too small to prove anything alone


class Audit:
    """Give it a table from top to bottom, as stretches of plain rows and as claims. Then ask for the `totals`."""

    def __init__(self, names: Sequence[str], marks: str, drop: bool) -> None:
        self._names, self._marks, self._drop = names, marks, drop
        self.ends_a_ranking = False  # If so, a record as large as the last row would have stood at the top
        self.opens_a_ranking = False  # If so, a total on top may count rows that are too small to be listed
        self._levels = [NOTHING]  # The data since the last subtotal of each level. The last is since the top
        self._sections: list[RunningSums] = []  # The data since each heading that a total may yet close
        self._closed: set[int] = set()  # The positions of those that have had a total, which are the first to go
        self._run = NOTHING  # The plain rows since the last claim
        self._block: list[tuple[Claim, RunningSums]] = []  # Claims with no plain row between them, and their own rows
        self._heading: Claim | None = None  # The last claim, if it may yet be the sum of the rows below it
        self._before_heading = self._levels
        self._records: defaultdict[tuple[int, str], _ClaimScore] = defaultdict(_ClaimScore)
        self._sure: list[int] = []
        self._recent: deque[Claim] = deque(maxlen=_MOST_LEVELS)  # The last totals, from which results are worked out
        self._results: deque[Claim] = deque(maxlen=2)  # The last results, however many subtotals have come since
        self._doubt: BadFile | None = None
        self._first_row: BadFile | None = None  # About a total that opens the table and does not add up

    def wants(self, claim: Claim) -> bool:
        record = self._record(claim)
        return (
            record.failed < _OFTEN
            or record.failed < _CHANCE * len(record.firm)
            or (self._drop and not claim.is_record_like)
        )

    def add_rows(self, rows: RunningSums) -> None:
        if rows.rows:
            self._close_block(last=False)
            self._run += rows
            self._levels = [level + rows for level in self._levels]
            self._sections = [section + rows for section in self._sections]

    def open_section(self) -> None:
        """The next row has no figures, so it may be the heading of the rows that a later total adds up."""
        self._close_block(last=False)
        older = sorted(self._closed)[:-1]
        gone = older or ([0] if len(self._sections) >= MOST_HEADINGS else [])
        kept = [at for at in range(len(self._sections)) if at not in gone]
        self._closed = {new for new, at in enumerate(kept) if at in self._closed}
        self._sections = [*(self._sections[at] for at in kept), NOTHING]

    def add_claim(self, claim: Claim, own: RunningSums) -> None:
        self._close_heading()
        self._block.append((claim, own))
        if len(self._block) > _OFTEN:
            self._close_block(last=False)

    def totals(self) -> tuple[list[int], BadFile | None]:
        """The lines to leave out, and the doubt that stops the file, if there is one."""
        self._close_heading()
        self._close_block(last=True)
        lines = list(self._sure)
        for record in self._records.values():
            # If most rows with this label do not add up, the others do so by chance.
            if record.firm and len(record.firm) + len(record.weak) >= record.failed:
                lines += record.firm + record.weak
            if len(record.firm) < 2:
                self._doubt = self._doubt or record.chance
            if len(record.firm) > max(1, record.failed // _CHANCE) and not self._drop:
                self._doubt = self._doubt or record.doubt
        return sorted(set(lines)), self._doubt or self._first_row

    def _record(self, claim: Claim) -> _ClaimScore:
        return self._records[claim.column, claim.text.casefold() if claim.label is not Label.PHRASE else _stem(claim)]

    def _close_heading(self) -> None:
        """A total may stand above the rows that it adds up."""
        claim, run, self._heading, self._run = self._heading, self._run, None, NOTHING
        if claim and (proof := self._proof(claim, run)):
            record = self._record(claim)
            (record.firm if proof is _Proof.FIRM else record.weak).append(claim.line)
            record.failed -= 1
            record.doubt = None if record.doubt and record.doubt.line == claim.line else record.doubt
            # It was counted as data until now.
            self._levels = [level + run for level in self._before_heading]
        elif claim and claim.is_explicit and claim.figures and run.rows and not self._before_heading[-1].rows:
            if self.opens_a_ranking and reaches_a_sum(claim.figures, run, self._marks):
                self._sure.append(claim.line)
            else:
                self._first_row = self._mismatch(claim, run, "below")

    def _close_block(self, last: bool) -> None:
        block, self._block = self._block, []
        unproven: list[tuple[Claim, RunningSums]] = []
        best, highest = _Proof.NONE, -1
        for claim, own in block:
            if is_their_result(claim, [*self._results, *self._recent], self._marks):
                self._sure.append(claim.line)
                self._results.append(claim)
                continue
            proof, level = self._best_proof(claim)
            if proof < _Proof.FIRM and unproven and self._counts_as_data(claim, unproven):
                self._take_as_data(unproven, last=False)
                unproven = []
                proof, level = self._best_proof(claim)
            if proof:
                self._accept(claim, proof, last)
                self._recent.append(claim)
                if level <= highest and not claim.text and self._closes_the_level_above(claim, highest):
                    level = highest + 1
                best, highest = max(best, proof), max(highest, level)
            else:
                unproven.append((claim, own))
        if last and not best and any(is_their_mean(claim, self._levels[-1], self._marks) for claim, _ in unproven):
            statistics = [claim for claim, _ in unproven if claim.label is Label.STATISTIC and not claim.keyed]
            self._sure += [claim.line for claim in statistics]
            unproven = [(claim, own) for claim, own in unproven if claim not in statistics]
        if best:
            self._start_anew(highest)
            goes_along = [claim for claim, _ in unproven if self._goes_with_totals(claim, best, last)]
            self._sure += [claim.line for claim in goes_along]
            unproven = [(claim, own) for claim, own in unproven if claim not in goes_along]
        self._take_as_data(unproven, last)

    def _best_proof(self, claim: Claim, extra: RunningSums = NOTHING) -> tuple[_Proof, int]:
        """The proof, and the lowest level that gives it."""
        proofs = [self._proof(claim, level + extra) for level in self._levels]
        if max(proofs) < _Proof.FIRM and not claim.is_record_like and claim.label is not Label.HINT:
            for at in reversed(range(len(self._sections))):
                if self._proof(claim, self._sections[at] + extra) is _Proof.FIRM:
                    self._close_section(at)
                    return _Proof.FIRM, 0
        return max(proofs), proofs.index(max(proofs))

    def _closes_the_level_above(self, claim: Claim, level: int) -> bool:
        """A group with only one subgroup has the same subtotal twice."""
        if level == len(self._levels) - 1 < _MOST_LEVELS:
            self._levels.append(self._levels[-1])
        return any(self._proof(claim, rows) for rows in self._levels[level + 1 : level + 2])

    def _close_section(self, at: int) -> None:
        """The sections inside it have ended. It may itself go on, as far as a total that includes the next one."""
        del self._sections[at + 1 :]
        self._closed = {each for each in self._closed if each < at} | {at}

    def _counts_as_data(self, total: Claim, above: list[tuple[Claim, RunningSums]]) -> bool:
        """Whether a total adds up only with the labelled rows right above it, which makes them data."""
        if any(claim.is_explicit for claim, _ in above):
            return False
        return self._best_proof(total, sum((own for _, own in above), NOTHING))[0] is _Proof.FIRM

    def _proof(self, claim: Claim, rows: RunningSums) -> _Proof:
        if not rows.rows or claim.label is Label.STATISTIC:
            return _Proof.NONE
        fits = Counter(self._fits(claim, rows).values())
        if claim.is_record_like and (fits[Fit.WRONG] or fits[Fit.NO_SUM] >= fits[Fit.SUM]):
            return _Proof.NONE
        if fits[Fit.SUM] > fits[Fit.WRONG]:
            return _Proof.FIRM if rows.rows > 1 else _Proof.WEAK
        return _Proof.WEAK if fits[Fit.ZERO] and not fits[Fit.WRONG] else _Proof.NONE

    def _fits(self, claim: Claim, rows: RunningSums) -> dict[int, Fit]:
        return {at: fit(figure, at, self._names[at], rows, self._marks) for at, figure in claim.figures.items()}

    def _accept(self, claim: Claim, proof: _Proof, last: bool) -> None:
        record = self._record(claim)
        if not claim.text and self._levels[-1].rows < 3 and len("".join(claim.figures.values())) < 3 and not self._drop:
            cause = "This row has no label but equals the sum of the two above, so it may be a total or data."
            record.chance = BadFile(cause, claim.line, remedy=_SETTING)
        (record.firm if proof is _Proof.FIRM else record.weak).append(claim.line)
        final = last and (claim.label is Label.BARE or (proof is _Proof.FIRM and record.failed < 2))
        if claim.is_explicit or (final and not claim.is_record_like) or self._is_dropped(claim):
            self._sure.append(claim.line)

    def _goes_with_totals(self, claim: Claim, proof: _Proof, last: bool) -> bool:
        """Whether a claim that proves nothing itself is left out with the total beside it."""
        # A row of zeros changes no sum, so the total beside it does not show that it is no data.
        counts = any(digit in figure for figure in claim.figures.values() for digit in "123456789")
        beside = proof is _Proof.FIRM and counts and not claim.is_record_like and (last or claim.hollow)
        return claim.is_explicit or (beside and not is_result(claim.text))

    def _start_anew(self, level: int) -> None:
        if level == len(self._levels) - 1 and level < _MOST_LEVELS:
            self._levels.append(self._levels[-1])
        self._levels[: level + 1] = [NOTHING] * (level + 1)

    def _take_as_data(self, claims: list[tuple[Claim, RunningSums]], last: bool) -> None:
        for claim, own in claims:
            record = self._record(claim)
            wider = last and self._totals_more_rows(claim)
            if self._is_dropped(claim) or (wider and (self._drop or self.ends_a_ranking)):
                self._sure.append(claim.line)
                self._start_anew(0)
                continue
            if wider:
                self._doubt = self._doubt or self._mismatch(claim, self._levels[-1])
            if self._reads_as_total(claim):
                mismatch = self._mismatch(claim, self._levels[-1] if last and not record.firm else self._open_rows())
                record.doubt = record.doubt or mismatch
                if not claim.text or (last and (claim.is_explicit or record.failed < 2)):
                    self._doubt = self._doubt or mismatch
            record.failed += 1
            self._heading, self._before_heading = claim, self._levels
            self._levels = [level + own for level in self._levels]
            self._sections = [section + own for section in self._sections]

    def _totals_more_rows(self, claim: Claim) -> bool:
        """Whether a last row without a name outweighs all others, as it does where a report lists only its top rows."""
        rows = self._levels[-1]
        return not claim.text and rows.rows > 2 and exceeds_the_sums(claim.figures, rows, self._marks)

    def _open_rows(self) -> RunningSums:
        """The rows that a total here would most likely add up."""
        return next((level for level in self._levels if level.rows), NOTHING)

    def _is_dropped(self, claim: Claim) -> bool:
        return self._drop and self._reads_as_total(claim)

    def _reads_as_total(self, claim: Claim) -> bool:
        """Whether a person would take the row for a total, without adding anything up."""
        if not claim.text and len(self._record(claim).firm) > 1:
            return exceeds_the_sums(claim.figures, self._open_rows(), self._marks) and self._open_rows().rows > 1
        if claim.is_record_like or not claim.figures or claim.label in (Label.HINT, Label.STATISTIC):
            return False
        rows = self._open_rows()
        large = rows.rows > 1 and exceeds(claim.figures, rows, self._marks)
        return claim.is_explicit or claim.label is Label.BARE or large or len(self._record(claim).firm) > 1

    def _mismatch(self, claim: Claim, rows: RunningSums, where: str = "above") -> BadFile:
        fits = self._fits(claim, rows)
        at = max(fits, key=lambda at: fits[at].value)
        found = sum_of(claim.figures[at], at, rows, self._marks)
        outcome = f"the rows {where} add up to {found}" if found else f"the rows {where} have no sum"
        row = f'The row "{claim.text}"' if claim.text else "The row has no name, so it may be a total. It"
        cause = f"{row} states {claim.figures[at]}, but {outcome}."
        return BadFile(cause, claim.line, self._names[at] or None, f"Rows may be missing. {_SETTING}")


def _stem(claim: Claim) -> str:
    """What `North Total` and `South Total` have in common."""
    words = claim.text.casefold().split()
    return f"* {words[-1]}" if label_of(words[-1]) else f"{words[0]} *"
