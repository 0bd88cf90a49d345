"""Ten minutes of `watch` under steady drops: its memory minute by minute, and its CPU while nothing arrives."""

import json
import statistics
import subprocess
import time

import numpy as np
import psutil

from bench.inputs import HEADER, as_bytes, orders
from bench.timing import ENV, FOREBAY

MINUTES, BURST, ROWS = 10, 20, 200
CYCLE, QUIET_FROM = 30, 18  # Seconds. By then a burst has settled, waited out `debounce` and been loaded.


def watch(bench):
    folder = bench.scratch / "watch"
    (folder / "inbox").mkdir(parents=True)
    (folder / "forebay.yaml").write_text(json.dumps({"pipelines": {"p": {"connections": ["inbox"], "table": "t"}}}))
    watcher = psutil.Popen([FOREBAY, "watch"], cwd=folder, env=ENV, stderr=subprocess.DEVNULL)
    rng, memory, idle = np.random.default_rng(1), [], []
    try:
        for cycle in range(MINUTES * 60 // CYCLE):
            for number in range(cycle * BURST, (cycle + 1) * BURST):
                rows = as_bytes(orders(rng, number * ROWS, ROWS))
                (folder / f"inbox/orders_{number}.csv").write_bytes(HEADER.encode() + rows)
            time.sleep(QUIET_FROM)
            before = sum(watcher.cpu_times()[:2])
            time.sleep(CYCLE - QUIET_FROM)
            idle.append(100 * (sum(watcher.cpu_times()[:2]) - before) / (CYCLE - QUIET_FROM))
            memory.append(watcher.memory_info().rss / (1 << 20))
    finally:
        watcher.terminate()
        watcher.wait()
    (status,) = json.loads(subprocess.check_output([FOREBAY, "status", "--json"], cwd=folder))
    assert status["rows"] == len(memory) * BURST * ROWS, status
    half = len(memory) // 2
    growth = statistics.mean(memory[half + half // 2 :]) / statistics.mean(memory[half // 2 : half])
    goals = ("times the memory of five minutes before", growth, 1.05), ("% of a core when idle", max(idle), 1)
    bench.tell("watch", {"MB by minute": " ".join(f"{mb:.0f}" for mb in memory[1::2])}, *goals)


SLOW_BENCHMARKS = {"watch": watch}
