"""What each seed runs against. Any fifteen seeds in a row have every pair of a target and a ledger."""

from typing import NamedTuple

from tests.soak.ledgers import MongoLedger, PostgresLedger, SqliteLedger
from tests.soak.model.corrections import Corrections
from tests.soak.model.drops import Drops, Moves
from tests.soak.model.keyed import Merges, Snapshots
from tests.soak.model.logs import Logs
from tests.soak.model.manifests import Manifests
from tests.soak.sources import S3, Folder, Sftp
from tests.soak.targets import Delta, DuckDb, Iceberg, MariaDb, Postgres

TARGETS = [DuckDb, Postgres, MariaDb, Delta, Iceberg]
LEDGERS = [SqliteLedger, PostgresLedger, MongoLedger]
SOURCES = [Folder, Sftp, Folder, Folder, Folder, Sftp, Folder, S3]
FEEDS = [Corrections, Merges, Drops, Manifests, Logs, Snapshots, Moves]
RELEASED_FEEDS = (Corrections, Drops, Moves, Logs)


class Setup(NamedTuple):
    target: type
    ledger: type
    source: type
    feeds: list
    upgrades: bool = False  # Whether the run starts with the released version

    def __str__(self):
        parts = [self.source, self.target, self.ledger, *self.feeds]
        return ", ".join(part.__name__ for part in parts) + ", with an upgrade" * self.upgrades


def setup_of(seed):
    def nth(choices, step=0):
        return choices[(seed - 1 + step) % len(choices)]

    feeds = [nth(FEEDS, step) for step in range(3)]
    return Setup(nth(TARGETS), nth(LEDGERS), nth(SOURCES), feeds, upgrades=nth(TARGETS) is not MariaDb)
