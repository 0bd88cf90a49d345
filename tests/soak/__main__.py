"""python -m tests.soak --faults 350 1 2 3"""

import shutil
import signal
import sys
import tempfile
import traceback
from contextlib import closing
from pathlib import Path

import click

from tests.servers.control import Servers
from tests.soak import figures
from tests.soak.processes import PATIENCE, SOURCE, Version, released_version
from tests.soak.run import Soak
from tests.soak.setups import setup_of


@click.command()
@click.argument("seeds", type=click.IntRange(1), nargs=-1)
@click.option("--faults", type=click.IntRange(3), default=280, show_default=True, help="For each seed.")
@click.option("--record", type=Path, help="A file to which each seed that passes adds its figures. All are summed.")
@click.option("--patience", default=PATIENCE, show_default=True, help="Seconds in which forebay must recover.")
def main(seeds, faults, record, patience):
    """Run forebay under faults, and check that its tables equal the model's. Each seed has its own set-up."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # The servers and the mount must go too.
    results = []
    with Servers() as servers, closing(Version(SOURCE)) as version, released_version() as released:
        for seed in seeds:
            setup, folder = setup_of(seed), Path(tempfile.mkdtemp(prefix=f"forebay-soak-{seed}-"))
            click.echo(f"Seed {seed}: {setup}. If it fails, its log stays in {folder}.")
            soak = Soak(servers, folder, setup, seed, patience)
            try:
                soak.run(faults, version, released if setup.upgrades else None)
            except Exception:
                click.echo(f"Seed {seed} failed. {traceback.format_exc()}")
                continue
            shutil.rmtree(folder)
            click.echo(f"Seed {seed} passed.")
            results.append(figures.as_line(seed, setup, soak.figures))
            if record:
                with record.open("a") as file:
                    print(results[-1], file=file)
    click.echo(figures.summary(record.read_text().splitlines() if record and record.exists() else results))
    sys.exit(len(results) < len(seeds))


main()
