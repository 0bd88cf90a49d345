"""Ten times the input: memory must stay, and time may grow only in proportion."""

import shutil
import statistics
from dataclasses import replace
from timeit import repeat
from urllib.request import ProxyHandler, build_opener

import forebay
from bench.inputs import made
from bench.loading import idle_passes
from bench.timing import FOREBAY, load, median, timed


def memory(bench):
    """One run of each. It needs about 25 GB of disk."""
    sizes = [replace(bench, repeats=1), replace(bench, mb=10 * bench.mb, repeats=1, data=bench.scratch / "large")]
    for name in ("big", "zip", "array", "xml", "late", "long", "gz", "tar"):
        runs = {f"forebay {each.mb} MB": each.race({"": load(made(name, each))})[""] for each in sizes}
        small, large = runs.values()
        goals = ("times the time", large.seconds / small.seconds, 10), ("times the memory", large.mb / small.mb, 1.2)
        bench.tell(name, runs, *goals)
        if name not in ("big", "gz"):  # Others are made from these.
            shutil.rmtree(made(name, sizes[1]))


def million(bench):
    _, few = idle_passes(bench, "noop")
    first, idle = idle_passes(bench, "million")
    status = median([timed([FOREBAY, "status"], bench.scratch / "million") for _ in range(bench.repeats)])
    runs = {"first pass": first, "idle pass": idle, "idle pass over 100,000": few, "status": status}
    goals = ("times the idle pass over 100,000", idle.seconds / few.seconds, 10), ("s for status", status.seconds, 1)
    peaks = ("MB for the first pass", first.mb, 400), ("MB for an idle pass", idle.mb, 400)
    bench.tell("million", runs, *goals, *peaks)
    bench.tell("console", {page: f"{seconds:.2f} s" for page, seconds in _pages(bench.scratch / "million", bench)})


def _pages(folder, bench):
    with forebay.ui(config=folder, port=0) as url:
        address, token = url.split("/?token=")
        client = build_opener(ProxyHandler({}))
        client.addheaders = [("Authorization", f"Bearer {token}")]
        for page in ("/", "/files", "/files?status=quarantined", "/files?search=54321", "/files?search=absent"):
            times = repeat(lambda page=page: client.open(address + page).read(), number=1, repeat=bench.repeats)
            yield page, statistics.median(times)


SLOW_BENCHMARKS = {"memory": memory, "million": million}
