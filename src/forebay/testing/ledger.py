"""The conformance suite for ledgers."""

from __future__ import annotations

import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, TypeVar

import pytest

from forebay.errors import Misconfigured, Transient
from forebay.ledger import Day, FileFilter, Ledger, Tally, Update
from forebay.model import STATUSES, UNRESOLVED, Event, FileKey, FileState, Origin, Receipt
from forebay.system.owner import new_owner

T = TypeVar("T")
Opener = Callable[..., Ledger]
A, B, C = (FileKey("in", name) for name in ("a.csv", "b.csv", "c.csv"))
AWKWARD = {
    "nul": "a\x00b",
    "escapes": "\x01\x10\x10\x10\x10\x10\x10\U0010ffff",
    "surrogate": "caf\udce9",
    "syntax": "$x.y '\"; -- ? %s \\ {} \n",
    "scripts": "Übersicht 売上 🙂",
}
LONG = "".join(chr(0x4E00 + n * n % 20000) for n in range(1333))  # 3,999 bytes that do not compress


def state(key: FileKey = A, **changes: Any) -> FileState:
    return replace(FileState("p", *key, "loaded", "t", "stamp"), **changes)


def receipt(number: int, key: FileKey = A, **changes: Any) -> Receipt:
    return replace(Receipt("t", number, "token", "loaded", 1.5, "p", *key, rows_digest=f"d{number}"), **changes)


def event(id: str, key: FileKey = A, **changes: Any) -> Event:
    return replace(Event(id, 1.0, "loaded", "p", *key, "t"), **changes)


def at_once(count: int, job: Callable[[int], T]) -> list[T]:
    line = threading.Barrier(count)

    def start(number: int) -> T:
        line.wait()
        return job(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(start, range(count)))


class LedgerSuite:
    """Enrol by overriding the fixtures `opener` and `outage`."""

    @pytest.fixture
    def opener(self) -> Opener:
        """A function of `create=True` that opens this test's own ledger, which does not exist yet."""
        raise NotImplementedError

    @pytest.fixture
    def outage(self) -> AbstractContextManager[object]:
        """While it is entered, the ledger cannot be reached."""
        raise NotImplementedError

    @pytest.fixture
    def connect(self, opener: Opener) -> Iterator[Opener]:
        opened: list[Ledger] = []

        def connect(create: bool = True) -> Ledger:
            opened.append(ledger := opener(create=create))
            return ledger

        yield connect
        for ledger in opened:
            ledger.close()

    @pytest.fixture
    def ledger(self, connect: Opener) -> Ledger:
        return connect()

    def test_an_absent_ledger_reads_as_empty_until_it_is_made(self, connect: Opener) -> None:
        reader, every = connect(create=False), FileFilter()
        assert not any([reader.stamps("p", "in"), reader.states("p", [A]), [*reader.files(every)], reader.count(every)])
        assert not any([reader.tallies(), reader.days("p", ""), reader.events(), reader.untold("x", 1)])
        assert not any([reader.receipts_of("db", "p", [A]), reader.receipts_with("db", ["d"]), reader.leases()])
        assert not any([reader.values(["k"]), reader.values_under("")])
        with pytest.raises(Misconfigured, match="no ledger"):
            reader.set_value("k", 1)
        connect().set_value("k", 2)
        assert reader.value("k") == 2

    @pytest.mark.parametrize("text", AWKWARD.values(), ids=AWKWARD)
    def test_every_field_comes_back_as_it_went_in(self, connect: Opener, text: str) -> None:
        key = FileKey(text, text + LONG)
        json: Any = {text: [text, 2**70, 0.1, None], "notes": {"a": True}}
        texts, at = (text, text), 1924992000.123456
        file = FileState(text, *key, "loaded", text, *texts, 2**40, 2**33, 3, text, "2031-01-02", at, at, at, json)
        proof = Receipt(text, 2**33, text, "loaded", at, text, *key, text, *texts, 2**40, 5, 6, "2031", (1, 2), json)
        step = Event(key.path, at, "loaded", text, *key, text, 2**33, text, (text, "b", "a"))
        writer = connect()
        writer.record(Update(text, [proof], [step], [file], {key.path: json}))
        writer.close()
        ledger = connect(create=False)
        assert ledger.states(text, [key]) == {key: file}
        assert ledger.stamps(text, text) == {key.path: text}
        assert [*ledger.files(FileFilter(text, ["loaded"], text, key.path, text))] == [file]
        assert ledger.tallies() == [Tally(text, text, "loaded", 1, 2**33, 3, at)]
        assert ledger.receipts_of(text, text, [key]) == {key: [proof]}
        assert ledger.receipts_with(text, [text]) == [proof]
        assert ledger.events(text, key, text, "loaded") == ledger.untold(text, 9) == [step]
        assert ledger.values([key.path]) == ledger.values_under(text) == {key.path: json}
        assert ledger.claim([key.path], text, 60) == [key.path]
        assert ledger.leases(text) == {key.path: text}
        assert ledger.forget_table(text, text) == {text: {key}}

    def test_a_state_replaces_that_of_the_same_file_only(self, ledger: Ledger) -> None:
        keys = [A, FileKey("other", A.path), *(FileKey("in", p) for p in ("A.csv", LONG + "1", LONG + "2", "a.csv\0"))]
        ledger.record(Update(states=[state(pipeline="q"), *(state(key, detail={"a": 1}) for key in keys)]))
        ledger.record(Update(states=[state(status="failed"), state(status="held")]))
        assert ledger.states("p", [A, B]) == {A: state(status="held")}
        assert ledger.states("q", keys) == {A: state(pipeline="q")}
        assert ledger.states("p", []) == {}
        assert ledger.count(FileFilter("p")) == len(keys)

    def test_stamps_leave_out_unresolved_files(self, ledger: Ledger) -> None:
        ledger.record(Update(states=[state(FileKey("in", status), status=status) for status in STATUSES]))
        assert ledger.stamps("p", "in") == {status: "stamp" for status in STATUSES if status not in UNRESOLVED}
        assert ledger.stamps("p", "other") == ledger.stamps("q", "in") == {}

    def test_discard_drops_only_waiting_states(self, ledger: Ledger) -> None:
        states = [state(A, status="waiting"), state(B), state(C, status="waiting")]
        ledger.record(Update(states=states, events=[event("e")]))
        ledger.discard("p", [A, B])
        assert [*ledger.files(FileFilter())] == states[1:]
        assert ledger.events(key=A) == [event("e")]

    def test_files_come_in_order_and_in_pages(self, ledger: Ledger) -> None:
        paths = ["B", "_", "a", "a\0", "a b", "a/b", "é", LONG + "1", LONG + "2", "🙂"]
        states = [state(FileKey("in", path), updated_at=-float(n)) for n, path in enumerate(paths)]
        states.append(state(FileKey("in", "A"), pipeline="q", updated_at=1.0))
        ledger.record(Update(states=states[::-1]))
        assert [*ledger.files(FileFilter())] == states
        assert [*ledger.files(FileFilter(), limit=3, offset=2)] == states[2:5]
        assert [*ledger.files(FileFilter(), offset=9)] == states[9:]
        assert [*ledger.files(FileFilter(), "newest", 2)] == [states[-1], states[0]]
        assert [*ledger.files(FileFilter(), limit=0)] == []

    def test_filters(self, ledger: Ledger) -> None:
        tables = {"in/ÜBER_1.csv": "a_b", "in/über-1.csv": "x, a_b", "100%.zip": "a_b, y", "Straße!.CSV": "aXb, a_bc"}
        states = [state(FileKey("in", path), table=table) for path, table in tables.items()]
        ledger.record(Update(states=[*states, state(pipeline="q", status="held", table="")]))
        one, two, three, four = tables
        for which, expected in [
            (FileFilter(pipeline="q"), {A.path}),
            (FileFilter(statuses=UNRESOLVED), {A.path}),
            (FileFilter(table="a_b"), {one, two, three}),
            (FileFilter(table="A_B"), set()),
            (FileFilter(path=one), {one}),
            (FileFilter(path="in/"), set()),
            (FileFilter(search="Über"), {one, two}),
            (FileFilter(search="r_1"), {one}),
            (FileFilter(search="%"), {three}),
            (FileFilter(search=".ZIP"), {three}),
            (FileFilter(search="STRASSE!.csv"), {four}),
            (FileFilter(search=".*"), set()),
            (FileFilter("p", ["loaded"], "x", search="csv"), {two}),
        ]:
            assert {file.path for file in ledger.files(which)} == expected, which
            assert ledger.count(which) == len(expected), which

    def test_one_may_write_while_going_through_many_files(self, ledger: Ledger) -> None:
        keys = [FileKey("in", f"{n:05}") for n in range(5200)]
        ledger.record(Update(states=[state(key) for key in keys]))
        files = ledger.files(FileFilter())
        assert next(files).key == keys[0]
        ledger.set_value("k", 1)
        assert [file.key for file in files] == keys[1:]
        assert len(ledger.stamps("p", "in")) == len(keys)
        assert len(ledger.states("p", [FileKey("in", f"{n:05}") for n in range(70_000)])) == len(keys)

    def test_tallies_and_days_follow_the_states(self, ledger: Ledger) -> None:
        states = [
            state(A, rows=1, rejected=2, arrived_at=7.0, name_date="1970-01-02T23:00:00", loaded_at=1e9),
            state(B, rows=10, arrived_at=9.0, loaded_at=86400.0),
            state(C, rows=100, arrived_at=8.0, loaded_at=86399.9),
        ]
        ledger.record(Update(states=states))
        assert ledger.tallies() == [Tally("p", "t", "loaded", 3, 111, 2, 9.0)]
        assert ledger.days("p", "1970-01-01") == [Day("1970-01-01", 1, 100), Day("1970-01-02", 2, 11)]
        ledger.record(Update(states=[replace(states[1], status="held")]))
        assert ledger.tallies() == [Tally("p", "t", "held", 1, 10, 0, 9.0), Tally("p", "t", "loaded", 2, 101, 2, 8.0)]
        assert ledger.days("p", "1970-01-02") == [Day("1970-01-02", 1, 1)]
        assert ledger.days("q", "") == []

    def test_receipts_by_file_and_by_content(self, ledger: Ledger) -> None:
        mine = [receipt(9, table="s"), receipt(2), receipt(10, kind="duplicate", rows_digest="d2")]
        others = [receipt(3, pipeline="q"), receipt(4, FileKey("other", A.path))]
        ledger.record(Update("db", [*mine[::-1], *others]))
        ledger.record(Update("db", [receipt(2, rows=99)]))
        ledger.record(Update("elsewhere", [receipt(2), receipt(5, drops=(2,))]))
        assert ledger.receipts_of("db", "p", [A, B]) == {A: mine}
        assert ledger.receipts_with("db", ["d2", "d3", "d5"]) == [mine[1], others[0]]

    def test_a_dropped_receipt_never_returns(self, ledger: Ledger) -> None:
        last = receipt(3, kind="undone", drops=(1, 2))
        ledger.record(Update("db", [receipt(1), receipt(1, B, table="u"), last]))
        ledger.record(Update("db", [receipt(1), receipt(2)]))
        assert ledger.receipts_of("db", "p", [A]) == {A: [last]}
        assert ledger.receipts_with("db", ["d1", "d2"]) == [receipt(1, B, table="u")]

    def test_forgetting_a_table_makes_its_files_wait(self, ledger: Ledger) -> None:
        schema, kept = Receipt("t", 4, "token", "schema", 1.0), receipt(1, C, table="u")
        receipts = [receipt(1), receipt(2, drops=(1,)), receipt(3, B, pipeline="q"), schema, kept]
        ledger.record(Update("db", receipts, states=[state(rows=5, detail={"notes": ["x"]}), state(C)]))
        assert ledger.forget_table("db", "t") == {"p": {A}, "q": {B}}
        lost = ledger.states("p", [A])[A]
        assert (lost.status, lost.stamp, lost.rows, lost.detail) == ("waiting", "", 0, {"notes": ["x"], "lost": "t"})
        assert ledger.states("q", [B])[B].status == "waiting"
        assert ledger.stamps("p", "in") == {C.path: "stamp"}
        ledger.record(Update("db", [receipt(1, token="new")]))
        assert ledger.receipts_of("db", "p", [A, C]) == {A: [receipt(1, token="new")], C: [kept]}

    def test_a_table_lists_its_standing_receipts_and_who_feeds_it(self, ledger: Ledger) -> None:
        standing = [receipt(2, drops=(1,)), receipt(3, B, pipeline="q")]
        others = [Receipt("t", 4, "token", "schema", 1.0, "r"), receipt(1, C, table="u")]
        ledger.record(Update("db", [receipt(1), *standing, *others]))
        assert list(ledger.receipts_in("db", "t")) == standing
        assert ledger.feeders("db") == {Origin("p", "in"): {"t", "u"}, Origin("q", "in"): {"t"}}
        assert ledger.feeders("other") == {}

    def test_each_table_has_a_last_receipt(self, ledger: Ledger) -> None:
        ledger.record(Update("db", [receipt(9), receipt(10, token="last", drops=(9,)), receipt(1, table="u")]))
        ledger.record(Update("other", [receipt(11), receipt(1, table="v")]))
        assert ledger.last_receipts("db") == {"t": (10, "last"), "u": (1, "token")}
        assert ledger.last_receipts("none") == {}

    def test_renaming_moves_the_receipts_of_one_table_and_the_events(self, ledger: Ledger) -> None:
        receipts = [receipt(1), receipt(2, B), receipt(1, table="u")]
        ledger.record(Update("db", receipts, [event("x"), event("y", B)], [state(), state(B)]))
        moved = FileKey("new", A.path)
        for _ in range(2):
            ledger.rename("db", "t", Origin("p", "in"), Origin("q", "new"), [A.path])
        assert ledger.receipts_of("db", "q", [moved]) == {moved: [receipt(1, moved, pipeline="q")]}
        assert ledger.receipts_of("db", "p", [A, B]) == {A: receipts[2:], B: receipts[1:2]}
        assert [each.id for each in ledger.events("q", moved)] == ["x"]
        assert list(ledger.states("p", [A, B])) == [B]

    def test_events_are_the_newest_that_match_oldest_first(self, ledger: Ledger) -> None:
        ledger.record(Update(events=[event("z"), event("late", B, at=5.0, table="u"), event("y", event="held")]))
        ledger.record(Update(events=[event("z", at=9.0), event("x", FileKey("other", A.path), pipeline="q")]))
        cases: list[tuple[dict[str, Any], str]] = [
            ({}, "z y x late"),
            ({"limit": 2}, "x late"),
            ({"key": A}, "z y"),
            ({"pipeline": "q"}, "x"),
            ({"pipeline": "q", "key": A}, ""),
            ({"table": "t", "event": "loaded"}, "z x"),
        ]
        for asked, expected in cases:
            assert [found.id for found in ledger.events(**asked)] == expected.split(), asked

    def test_each_channel_is_told_once(self, ledger: Ledger) -> None:
        update = Update(events=[event("0"), *(event(id, channels=("x", "y")) for id in "3213")])
        ledger.record(update)
        assert [found.id for found in ledger.untold("x", 2)] == ["3", "2"]
        ledger.told("x", ["3", "2", "unknown"])
        ledger.record(update)
        assert ledger.untold("x", 9) == [event("1", channels=("x", "y"))]
        assert [found.channels for found in ledger.untold("y", 9)] == [("y",), ("y",), ("x", "y")]

    def test_an_event_can_be_reworded(self, ledger: Ledger) -> None:
        ledger.record(Update(events=[event("1", reason="old"), event("2", reason="old")]))
        ledger.reword({"2": "new\0", "unknown": "new"})
        ledger.reword({})
        assert ledger.events() == [event("1", reason="old"), event("2", reason="new\0")]

    def test_values(self, ledger: Ledger) -> None:
        values = {"a_/1": 0, "a_/🙂": False, "ab/1": "", "A_/1": [], "a_": {"b": [1.5]}}
        ledger.record(Update(values={**values, "gone": 1, "a_/1": 7}))
        ledger.record(Update(values={"gone": None, "never": None, "a_/1": 0}))
        assert ledger.values([*values, "gone"]) == ledger.values_under("") == values
        assert ledger.values_under("a_/") == {"a_/1": 0, "a_/🙂": False}

    def test_a_lease_has_one_owner_until_released(self, ledger: Ledger) -> None:
        me, you = new_owner(), new_owner()
        assert ledger.claim(["f/b", "f/a"], me, 60) == ["f/b", "f/a"]
        assert ledger.claim(["g", "f/a", "f/c"], you, 60) == ["g", "f/c"]
        assert ledger.claim(["f/c", "f/a"], me, 60) == ["f/a"]
        ledger.release(["f/a", "f/c"], me)
        assert ledger.leases("f/") == {"f/b": me, "f/c": you}
        assert ledger.claim([], me, 60) == []

    def test_a_lease_expires_unless_renewed(self, ledger: Ledger) -> None:
        ledger.claim(["lapses", "renewed"], "far away", 0.2)
        ledger.claim(["renewed"], "far away", 60)
        time.sleep(0.25)
        assert ledger.leases() == {"renewed": "far away"}
        assert ledger.claim(["lapses", "renewed"], "me", 60) == ["lapses"]

    def test_rivals_never_share_a_lease_not_even_one_of_a_dead_process(self, connect: Opener) -> None:
        code = "from forebay.system.owner import new_owner; print(new_owner())"
        dead = subprocess.check_output([sys.executable, "-c", code], text=True).strip()
        names, ledgers = [f"{n:03}" for n in range(120)], [connect() for _ in range(4)]
        ledgers[0].claim(names[::3], dead, 600)
        ledgers[0].claim(names[1::3], "expired", 0)
        assert ledgers[1].leases() == {}
        won = at_once(4, lambda n: ledgers[n].claim(names[:: 1 if n % 2 else -1], f"rival {n}", 60))
        assert sorted(name for share in won for name in share) == names
        assert ledgers[0].leases() == {name: f"rival {n}" for n, share in enumerate(won) for name in share}

    @pytest.mark.parametrize("shared", [True, False], ids=["one handle", "a handle each"])
    def test_many_may_create_and_write_at_once(self, connect: Opener, shared: bool) -> None:
        ledgers = [connect()] * 4 if shared else [connect() for _ in range(4)]
        keys = [FileKey("in", f"{n:02}") for n in range(40)]

        def work(worker: int) -> None:
            ordered = [*enumerate(keys)][:: 1 if worker % 2 else -1]
            events = [event(key.path, key, channels=("x",)) for _, key in ordered]
            receipts, states = [receipt(n, key) for n, key in ordered], [state(key) for _, key in ordered]
            ledgers[worker].record(Update("db", receipts, events, states, {str(worker): 1}))

        at_once(4, work)
        ledger = ledgers[0]
        assert ledger.receipts_of("db", "p", keys) == {key: [receipt(n, key)] for n, key in enumerate(keys)}
        assert (ledger.count(FileFilter()), len(ledger.untold("x", 999)), len(ledger.values_under(""))) == (40, 40, 4)

    def test_an_outage_is_transient(self, ledger: Ledger, outage: AbstractContextManager[object]) -> None:
        ledger.record(Update(states=[state()]))
        with outage:
            with pytest.raises(Transient, match="ledger"):
                ledger.record(Update(states=[state(B)]))
            with pytest.raises(Transient, match="ledger"):
                list(ledger.files(FileFilter()))
        ledger.record(Update(states=[state(C)]))
        assert set(ledger.states("p", [A, B, C])) == {A, C}
