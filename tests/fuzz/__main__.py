"""python -m tests.fuzz HARNESS [libFuzzer's flags]: fuzz one harness with atheris, from the `fuzz` group."""

import importlib
import sys
import tempfile
from pathlib import Path

import atheris

name, *flags = sys.argv[1:] or sys.exit(__doc__)
with atheris.instrument_imports(include=["forebay"]):
    harness = importlib.import_module(f"tests.fuzz.{name}")
    for seed in harness.SEEDS:  # Readers are imported when they are first needed
        harness.check(seed)

work = Path(tempfile.mkdtemp(prefix=f"fuzz-{name}-"))
(work / "corpus").mkdir()
for number, seed in enumerate(harness.SEEDS):
    (work / "corpus" / str(number)).write_bytes(seed)
memory = f"-rss_limit_mb={getattr(harness, 'MEGABYTES', 1024)}"
defaults = ["-max_total_time=300", "-max_len=2048", "-timeout=60", memory, f"-artifact_prefix={work}/"]
atheris.Setup([sys.argv[0], *defaults, *flags, str(work / "corpus")], harness.check)
atheris.Fuzz()
