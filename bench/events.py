"""How soon `watch` has a finished file in its table after its event, in a folder of 100,000 files that are loaded."""

import json
import queue
import statistics
import subprocess
import threading
import time

import psutil

from bench.timing import ENV, FOREBAY

KNOWN, ARRIVALS, SETTLE = 100_000, 20, 2.0
GAP = 0.37  # So that arrivals meet every phase of the listings, which go on every five seconds


def events(bench):
    folder = bench.scratch / "events"
    (folder / "inbox").mkdir(parents=True)
    pipeline = {"connections": ["inbox"], "table": "t", "settle": SETTLE, "debounce": 0}
    (folder / "forebay.yaml").write_text(json.dumps({"pipelines": {"p": pipeline}}))
    for number in range(KNOWN):
        _deliver(folder, number)
    subprocess.run([FOREBAY, "run"], cwd=folder, env=ENV, check=True, capture_output=True)
    watcher = psutil.Popen([FOREBAY, "watch", "--json-logs"], cwd=folder, env=ENV, stderr=subprocess.PIPE)
    loads, delays = queue.SimpleQueue(), []
    threading.Thread(target=_note_loads, args=(watcher.stderr, loads), daemon=True).start()
    try:
        for number in range(KNOWN, KNOWN + 1 + ARRIVALS):
            _deliver(folder, number)
            finished = time.monotonic()
            delays.append(loads.get(timeout=120) - finished - SETTLE)
            time.sleep(GAP)
    finally:
        watcher.terminate()
        watcher.wait()
    (status,) = json.loads(subprocess.check_output([FOREBAY, "status", "--json"], cwd=folder))
    assert status["rows"] == KNOWN + 1 + ARRIVALS, status
    del delays[0]  # That file waited for the watcher to start.
    goals = ("s after `settle`, the median", statistics.median(delays), None), ("s at worst", max(delays), 1)
    bench.tell("events", {"seconds after `settle`": " ".join(f"{delay:.2f}" for delay in delays)}, *goals)


def _deliver(folder, number):
    (folder / f"inbox/orders_{number}.csv").write_text(f"id,note\n{number},n{number}\n")


def _note_loads(log, loads):
    """`watch` logs a load after its commit."""
    for line in log:
        if json.loads(line).get("event") == "loaded":
            loads.put(time.monotonic())


SLOW_BENCHMARKS = {"events": events}
