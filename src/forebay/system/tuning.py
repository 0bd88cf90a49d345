"""Settings for a whole process, which only the command line may make. A user's own variables win."""

from __future__ import annotations

import gc
import os
import sys

_VARIABLES = {
    "OPENBLAS_NUM_THREADS": "1",  # numpy would start a spinning thread for each core.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # Finding them reads every installed package, and they would see the secrets.
}
if sys.platform == "linux" and os.uname().machine == "x86_64":
    _VARIABLES["ARROW_DEFAULT_MEMORY_POOL"] = "jemalloc"  # As fast as Arrow's usual, and it holds on to 60 MB less.
_ours: set[str] = set()


def tune_process() -> None:
    """Call it before the libraries are imported."""
    # A pass makes many small objects and no cycles to speak of, so frequent collections only cost time.
    ends_soon = sys.argv[1:2] in (["load"], ["run"])
    gc.set_threshold(2_000_000 if ends_soon else 50_000, 20, 20)
    _ours.update(_VARIABLES.keys() - os.environ.keys())
    os.environ.update({name: _VARIABLES[name] for name in _ours})
    # Once a block this large has been freed, glibc reuses smaller ones, and does not map each chunk's buffers anew.
    bytes(30 << 20)


def users_environment() -> dict[str, str]:
    """The environment for a user's command, without the variables that tune forebay's own process."""
    return {name: value for name, value in os.environ.items() if name not in _ours}
