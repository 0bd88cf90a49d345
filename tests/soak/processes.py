"""Processes of one version of forebay, started through its fork server."""

import json
import os
import signal
import socket
import subprocess
import sys
import tarfile
import tempfile
import threading
from contextlib import closing, contextmanager
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"
RELEASE = "a0805686c54c120e1fe3145ded4f640baca4bd29"
PATIENCE = 240  # Seconds for anything that must happen. It is far more than a busy machine needs.


class Version:
    """The forebay whose code is in the folder `src`."""

    def __init__(self, src):
        self._socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            command = [sys.executable, "-P", Path(__file__).with_name("fork_server.py")]
            offline = {"AWS_EC2_METADATA_DISABLED": "true", "SNOWFLAKE_DISABLE_PLATFORM_DETECTION": "true"}
            self._server = subprocess.Popen(command, stdin=theirs, env=os.environ | offline | {"PYTHONPATH": str(src)})

    def ask(self, request, files=()):
        socket.send_fds(self._socket, [json.dumps(request).encode()], files)
        return json.loads(self._socket.recv(100))

    def close(self):
        self._socket.close()
        self._server.wait()


@contextmanager
def released_version():
    with tempfile.TemporaryDirectory() as folder:
        archive = Path(folder, "release.tar")
        subprocess.run(["git", "archive", "--output", archive, RELEASE, "src"], cwd=SOURCE.parent, check=True)
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        with closing(Version(Path(folder, "src"))) as version:
            yield version


class Process:
    """One command. Each line that it prints goes to `lines`, and to `log`."""

    def __init__(self, version, folder, arguments, log):
        self.arguments, self.lines, self.status, self._version = arguments, [], None, version
        output, theirs = os.pipe()
        self.pid = version.ask({"arguments": arguments, "folder": str(folder)}, [theirs])
        os.close(theirs)
        log(f"{self.pid} is forebay {' '.join(arguments)}")
        self._reader = threading.Thread(target=self._read, args=[output, log], daemon=True)
        self._reader.start()

    def _read(self, output, log):
        with open(output, errors="replace") as lines:
            for line in lines:
                self.lines.append(line)
                if "--json" not in self.arguments or "Traceback" in line:
                    log(f"{self.pid}: {line.rstrip()}")

    def is_running(self):
        return self._reader.is_alive()

    def send(self, number):
        if self.status is None:
            os.kill(self.pid, number)

    def wait(self):
        self._reader.join(PATIENCE)
        assert not self.is_running(), f"`{' '.join(self.arguments)}` (process {self.pid}) does not end."
        if self.status is None:
            self.status = self._version.ask({"reap": self.pid})
        return self.status

    def kill(self):
        self.send(signal.SIGKILL)
        self.wait()
