"""One large file into PostgreSQL, MariaDB and Delta Lake, beside their own bulk loaders."""

from urllib.parse import urlsplit

from bench.inputs import made
from bench.timing import load, peer, ratio
from tests.servers.control import Servers

READY_TABLE = """CREATE TABLE t (order_id bigint, customer_id bigint, quantity bigint, amount numeric(18, 2),
    discount numeric(18, 4), weight numeric(18, 6), order_date date, created_at timestamp, is_gift boolean,
    status text, note text, zip_code text)"""
BARE_LOAD = """CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '"' IGNORE 1 LINES
    (order_id, customer_id, quantity, amount, discount, weight, order_date, created_at, @gift, status, note, zip_code)
    SET is_gift = @gift = 'true'"""


def postgres(bench):
    import psycopg

    data = made("big", bench)
    with Servers() as servers, psycopg.connect(url := servers("postgres")["POSTGRES_URL"], autocommit=True) as database:

        def empty(name):
            database.execute("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
            if name == "psql":
                database.execute(READY_TABLE)
            database.execute("CHECKPOINT")

        def totals(name, folder):
            return database.execute("SELECT count(*), sum(amount), min(zip_code) FROM t").fetchone()

        copy = ["psql", url, "-c", f"\\copy t FROM '{data / 'orders.csv'}' CSV HEADER"]
        runs = bench.race({"forebay": load(data, "--into", url), "psql": copy}, empty, totals)
    bench.tell("postgres", runs, ratio(runs, "psql", 1.1))


def mariadb(bench):
    import pymysql

    data = made("big", bench)
    with Servers() as servers:
        at = urlsplit(url := servers("mariadb")["MARIADB_URL"])
        login = {"host": at.hostname, "port": at.port, "user": at.username, "password": at.password}

        def run(*statements):
            with pymysql.connect(**login) as database, database.cursor() as cursor:
                for statement in statements:
                    cursor.execute(statement)
                return cursor.fetchone()

        def empty(name):
            run("DROP DATABASE test", "CREATE DATABASE test CHARACTER SET utf8mb4")
            if name == "LOAD DATA":
                run("USE test", READY_TABLE.replace("timestamp", "datetime"))

        def totals(name, folder):
            return run("SELECT count(*), sum(amount), sum(is_gift), min(zip_code) FROM test.t")

        statement = f"LOAD DATA LOCAL INFILE '{data / 'orders.csv'}' INTO TABLE t {BARE_LOAD}"
        client = ["mariadb", "--no-defaults", *(f"--{key}={value}" for key, value in login.items()), "--local-infile"]
        commands = {"forebay": load(data, "--into", url), "LOAD DATA": [*client, "-e", statement, "test"]}
        runs = bench.race(commands, empty, totals)
    bench.tell("mariadb", runs, ratio(runs, "LOAD DATA", 1.3))


def delta(bench):
    from deltalake import DeltaTable

    data = made("big", bench)
    commands = {
        "forebay": load(data, "--into", "delta://lake"),
        "deltalake": peer("bare_delta", data / "orders.csv", "lake/t"),
    }
    runs = bench.race(commands, answer=lambda name, folder: DeltaTable(folder / "lake/t").count())
    bench.tell("delta", runs, ratio(runs, "deltalake", 1.3))


BENCHMARKS = {"postgres": postgres, "mariadb": mariadb, "delta": delta}
