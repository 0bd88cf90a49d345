"""The ledgers, and how each is lost."""

import uuid
from urllib.parse import urlsplit

import pymongo

from tests.soak.targets import Postgres


class SqliteLedger:
    server = port = None

    def __init__(self, servers):
        pass

    def settings(self, port):
        return {}

    def lose(self):
        """It goes with `.forebay/`."""


class PostgresLedger(Postgres):
    write = b"COMMIT"

    def __init__(self, servers):
        super().__init__(servers, None)

    def settings(self, port):
        return {"ledger": self.into(port)}

    def lose(self):
        self.remake(self._name, "template0")


class MongoLedger:
    server, write = "mongodb", b"update\0"

    def __init__(self, servers):
        self.port, self._name = urlsplit(servers("mongodb")["MONGODB_URL"]).port, f"soak_{uuid.uuid4().hex}"

    def settings(self, port):
        return {"ledger": f"mongodb://127.0.0.1:{port}/{self._name}?directConnection=true"}

    def lose(self):
        with pymongo.MongoClient(self.settings(self.port)["ledger"]) as client:
            client.drop_database(self._name)
