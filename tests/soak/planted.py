"""Shows that the soak can fail: `python -m tests.soak.planted` plants each of five faults in a copy of the code."""

import shutil
import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import click

from tests.servers.control import Servers
from tests.soak.checks import WrongResult
from tests.soak.ledgers import SqliteLedger
from tests.soak.model.corrections import Corrections
from tests.soak.model.drops import Drops
from tests.soak.model.keyed import Merges
from tests.soak.model.logs import Logs
from tests.soak.processes import SOURCE, Version
from tests.soak.run import Soak
from tests.soak.setups import Setup
from tests.soak.sources import Folder
from tests.soak.targets import Delta, Postgres


class Plant(NamedTuple):
    """A fault that shows only when something else goes wrong too, and the target and feed that it concerns."""

    means: str
    path: str
    right: str
    wrong: str
    target: type
    feed: type

    def applied(self):
        code = (SOURCE / "forebay" / self.path).read_text()
        assert code.count(self.right) == 1, f"{self.path} no longer has just one `{self.right}`. Update this plant."
        return code.replace(self.right, self.wrong)


PLANTS = {
    "split-commit": Plant(
        "Rows commit just before their receipt, and not with it",
        "targets/sql/transactional.py",
        "self._write_head(commit, state)",
        "session.execute('COMMIT AND CHAIN'); self._write_head(commit, state)",
        Postgres,
        Corrections,
    ),
    "early-delete": Plant(
        "A file is deleted just before its commit",
        "engine/loader/loop.py",
        "        match planner.broken_sets() or output.commit():\n",
        "        from forebay.engine.record.clearing import Done, clear\n"
        "        early = [Done(e.candidate, False, (), 0) for d in output._drafts.values() for e in d.entries]\n"
        "        clear(recorder._workspace, recorder._feed, early, recorder._report)\n"
        "        match planner.broken_sets() or output.commit():\n",
        Postgres,
        Drops,
    ),
    "log-marks": Plant(
        "Catching up from the receipts forgets how far a log was loaded",
        "engine/receipts/ledger_sync.py",
        "update.states = self._not_outdated(update.states, table)",
        "update.states = self._not_outdated(update.states, table); "
        "update.values = {k: v for k, v in update.values.items() if not k.startswith(keys.tail(self._id, table))}",
        Postgres,
        Logs,
    ),
    "stale-history": Plant(
        "A keyed table that a crash left behind its versions is not derived anew",
        "keyed/target.py",
        "if stored.table.head == head and (stored.history.head.token == head.token or not contract.keying.history):",
        "if True:",
        Delta,
        Merges,
    ),
    "hidden-failure": Plant(
        "`status --check` passes over failed files",
        "engine/upkeep/health/assessment.py",
        'for status in ("failed", "quarantined", "held"):',
        'for status in ("quarantined", "held"):',
        Postgres,
        Drops,
    ),
}


def catch(servers, plant, faults):
    """What the soak said, and after how many faults. None if it passed."""
    with tempfile.TemporaryDirectory() as name:
        source = shutil.copytree(SOURCE, Path(name, "src"))
        (source / "forebay" / plant.path).write_text(plant.applied())
        with closing(Version(source)) as version:
            soak = Soak(servers, Path(name), Setup(plant.target, SqliteLedger, Folder, [plant.feed]), 1, patience=60)
            try:
                soak.run(faults, version)
            except WrongResult as error:
                count = sum(count for (section, _), count in soak.figures.items() if section == "faults")
                return f"Caught after {count} faults: {str(error).splitlines()[0]}"
    return None


@click.command()
@click.argument("names", type=click.Choice(list(PLANTS)), nargs=-1)
@click.option("--faults", default=350, show_default=True, help="The most for each plant.")
def main(names, faults):
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The servers and the mount must go too.
    missed = False
    with Servers() as servers:
        for name in names or PLANTS:
            said = catch(servers, PLANTS[name], faults)
            missed |= not said
            click.echo(f"{PLANTS[name].means}.\n  {said or 'NOT CAUGHT'}")
    sys.exit(missed)


if __name__ == "__main__":
    main()
