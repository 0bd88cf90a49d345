"""Imports forebay once, and forks a process for each command, so that a `kill -9` costs no new import.

It reads requests from the socket that is its standard input. A child stays unreaped until the client has asked for its
status, so that its id never passes to another process while the client may still signal it.
"""

import gc
import importlib
import json
import os
import pkgutil
import signal
import socket
import sys
import traceback

import pydantic

import forebay
from forebay.cli import main, tune_process

# Forebay's longest waits, in seconds, which would otherwise fill the run. Nothing else about it is changed.
SHORT_WAITS = {"LEASE_SECONDS": 2.0, "FIRST_PAUSE": 0.05, "LONGEST_BACK_OFF": 2.0}
UNUSED = {"__main__", "web", "testing", "cluster", "bigquery", "snowflake", "smb", "gcs", "azure", "excel", "notify"}
LIBRARIES = [
    "duckdb",
    "pyarrow.dataset",
    "pyarrow.json",
    "pyiceberg.avro.decoder_fast",
    "pyiceberg.catalog.sql",
    "sqlalchemy.dialects.sqlite",
    "boto3",
]


def preload(package):
    for _, name, is_package in pkgutil.iter_modules(package.__path__):
        if name not in UNUSED:
            module = importlib.import_module(f"{package.__name__}.{name}")
            for constant in SHORT_WAITS.keys() & vars(module).keys():
                setattr(module, constant, SHORT_WAITS[constant])
            for model in vars(module).values():
                if isinstance(model, type(pydantic.BaseModel)) and model.__module__ == module.__name__:
                    model.model_rebuild(raise_errors=False)
            if is_package:
                preload(module)


def become_command(arguments, folder, output):
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout, sys.stderr = (open(each, "w", buffering=1, closefd=False) for each in (1, 2))  # noqa: SIM115
        os.chdir(folder)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.argv = ["forebay", *arguments]
        main()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(70)


def serve():
    client, children = socket.socket(fileno=0), set()
    while (received := socket.recv_fds(client, 65536, 1))[0]:
        request, outputs = json.loads(received[0]), received[1]
        if outputs:
            if not (answer := os.fork()):
                become_command(request["arguments"], request["folder"], *outputs)
            children.add(answer)
            os.close(*outputs)
        else:
            children.remove(request["reap"])
            answer = os.waitstatus_to_exitcode(os.waitpid(request["reap"], 0)[1])
        client.send(json.dumps(answer).encode())
    for child in children:
        os.kill(child, signal.SIGKILL)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    tune_process()
    preload(forebay)
    for library in LIBRARIES:
        importlib.import_module(library)
    gc.freeze()
    serve()
