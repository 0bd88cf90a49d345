"""The part of `TargetSuite` that is about tables which people make and change with other tools."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Protocol, runtime_checkable

import pytest

from forebay.errors import BadFile, Conflict
from forebay.model import Column, Contract, Head
from forebay.targets.target import Stretch, Target
from forebay.testing.commits import contract_of, load, prepare, stored


class ByHand(Protocol):
    """What a person does to the store with other tools. The target under test is closed meanwhile."""

    def create(self, table: str) -> None:
        """Create a table with `id` (64-bit integer) and `name` (text), both nullable, and the one row (7, 'theirs')."""

    def add_column(self, table: str, column: str) -> None:
        """Add a text column to the table."""

    def drop_column(self, table: str, column: str) -> None: ...

    def drop(self, table: str) -> None: ...


@runtime_checkable
class ByHandWithRules(Protocol):
    """What `by_hand` adds where tables can have defaults and constraints."""

    def create_with_rules(self, table: str) -> None:
        """Create an empty table with `id` (64-bit integer, NOT NULL) and `status` (nullable text, default 'new')."""


class ByHandCases:
    def test_adoption(self, target: Target, by_hand: ByHand, table: str) -> None:
        by_hand.create(table)
        theirs = replace(contract_of({"id": "bigint", "name": "text"}), adopted=True)
        assert target.read(table) == (Head(), theirs)
        assert table not in target.heads()
        assert stored(target, table)["name"] == ["theirs"]
        load(target, table, {"id": [1], "name": ["ours"]})
        assert target.read(table)[1] == theirs
        wider = replace(contract_of({"id": "text", "name": "text"}), adopted=True)
        last = load(target, table, {"id": ["02"]}, wider, drops=[1])
        rows = stored(target, table)
        assert (rows["id"], rows["name"], rows["_load"]) == (["7", "02"], ["theirs", None], [None, 2])
        assert target.read(table) == (last.head, wider)

    @pytest.fixture
    def ruled(self, by_hand: ByHand, table: str) -> str:
        """A table with rules of its own, if the store has such and `by_hand` is a ByHandWithRules."""
        if not isinstance(by_hand, ByHandWithRules):
            pytest.skip("this store's tables have no defaults or constraints")
        by_hand.create_with_rules(table)
        return table

    def test_defaults_fill_what_a_file_lacks_and_no_other_null(self, target: Target, ruled: str) -> None:
        columns = (Column("id", "bigint", required=True), Column("status", "text", has_default=True))
        assert target.read(ruled)[1] == Contract(columns, adopted=True)
        status, nothing = frozenset({"status"}), frozenset[str]()
        values: dict[str, list[Any]] = {"id": [1, 2, 3, 4, 5], "status": [None, None, None, "paid", None]}
        load(target, ruled, values, lacking=[Stretch(2, status), Stretch(2, nothing), Stretch(1, status)])
        load(target, ruled, {"id": [6], "status": [None]})
        assert stored(target, ruled)["status"] == ["new", "new", None, "paid", "new", None]
        assert target.read(ruled)[1] == Contract(columns, adopted=True)

    def test_a_refused_row_is_named_by_its_line(self, target: Target, ruled: str) -> None:
        with pytest.raises(BadFile) as raised:
            load(target, ruled, {"id": [1, 2, None, 4]})
        assert raised.value.line == 4
        assert target.read(ruled)[0] == Head()
        assert stored(target, ruled)["id"] == []

    def test_columns_changed_by_hand_are_seen(self, target: Target, by_hand: ByHand, table: str) -> None:
        first = load(target, table, {"id": [1], "old": ["x"]}, contract_of({"id": "bigint", "old": "text"}))
        target.close()
        by_hand.add_column(table, "new")
        by_hand.drop_column(table, "old")
        assert target.read(table) == (first.head, contract_of({"id": "bigint", "new": "text"}))
        load(target, table, {"id": [2], "new": ["y"]})
        assert stored(target, table)["new"] == [None, "y"]

    @pytest.mark.parametrize("made_again", [False, True])
    def test_a_dropped_table_is_a_new_one(self, target: Target, by_hand: ByHand, table: str, made_again: bool) -> None:
        load(target, table, {"id": [1]})
        stale = prepare(target, table, {"id": [2]})
        target.close()
        by_hand.drop(table)
        if made_again:
            by_hand.create(table)
        assert target.read(table)[0] == Head()
        assert table not in target.heads()
        assert list(target.receipts(table, 0)) == []
        with pytest.raises(Conflict):
            target.commit(stale)
        fresh = load(target, table, {"id": [3]})
        assert list(target.receipts(table, 0)) == list(fresh.receipts)
        assert stored(target, table)["id"] == [7] * made_again + [3]
