"""A POSIX shell in which `forebay` runs in this process, which is many times quicker than starting it."""

import os
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from click.testing import CliRunner

from forebay.cli import cli

_UV_RUN = re.compile(r"^uv run (?:--extra \S+ |--\S+ )*(?=forebay )")
_COMMAND = re.compile(r"[^\n]*<<'?(\w+)'?[^\n]*\n.*?^\1$|(?:\\\n|[^\n])+", re.MULTILINE | re.DOTALL)
_CALL = re.compile(r"""(\S+)((?:'[^']*'|"[^"]*"|\\\n|(?! 2>)[^'"|&;<>#])*)(.*)""", re.DOTALL)
_FILE_TOOLS = {"cat", "cd", "cp", "echo", "export", "grep", "gzip", "head", "ls", "mkdir", "mv", "printf", "rm", "sed"}
_FILE_TOOLS |= {"sha256sum", "tail", "tar", "touch"}
_REMOTE = re.compile(r"\w://(?!/|lake\b)")


def commands(script):
    """A command is a line, with the lines that continue it and its here-document."""
    return [_UV_RUN.sub("", found[0]) for found in _COMMAND.finditer(script)]


def forebay(arguments):
    config = Path("forebay.yaml")
    settings = re.sub("#.*", "", config.read_text("utf-8")) if config.exists() else ""
    is_remote = _REMOTE.search(" ".join([*arguments, settings])) and "--offline" not in arguments
    assert not is_remote, "A test reaches no other host. Mark the block `not-run=remote`."
    stays = arguments[0] in ("watch", "ui") or "--watch" in arguments
    assert not stays, "This would not end. Mark the block `background` or `not-run=service`."
    result = CliRunner().invoke(cli, arguments, prog_name="forebay", catch_exceptions=False)
    return result.exit_code, result.stdout, result.stderr


class Shell:
    """`cd` and `export` change this process, so whoever makes a Shell must put its folder and environment back."""

    def __init__(self, folder, **programs):
        self._folder = folder
        self._programs = {"forebay": forebay} | programs
        self._clock = time.time() - 3600

    def run(self, command):
        """The exit status, and what a terminal would show."""
        name, arguments, rest = _CALL.match(command).groups()
        assert name in {*self._programs, *_FILE_TOOLS}, f"A test does not start {name}. Mark the block `not-run`."
        if name not in self._programs or rest.startswith("<"):
            return self._sh(command)
        words = self._sh(f"printf '%s\\0' {name}{arguments}")[1].split("\0")[1:-1]
        status, output, errors = self._programs[name](words)
        # The real shell sees to a pipe, a redirection or whatever else follows the arguments.
        status, output = self._sh(f"(cat; exit {status}) {rest}", output)
        return status, errors + output

    def write(self, path, text):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_text(text, "utf-8")
        self._age(path)

    def _sh(self, command, given=""):
        before = self._files()
        with tempfile.NamedTemporaryFile() as state:
            script = f"trap 'env -0 > {state.name}' EXIT\n{command}"
            streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
            done = subprocess.run(["sh", "-c", script], input=given, encoding="utf-8", timeout=120, **streams)
            os.environ.update(each.split("=", 1) for each in os.fsdecode(state.read()).split("\0")[:-1])
        os.chdir(os.environ["PWD"])
        for _, path in sorted(self._files() - before):
            self._age(path)
        return done.returncode, done.stdout

    def _files(self):
        found = set()
        for folder, folders, names in os.walk(self._folder):
            folders[:] = set(folders) - {".forebay"}
            for path in (os.path.join(folder, name) for name in names):
                with suppress(FileNotFoundError):  # A watcher's database removes its log.
                    found.add((os.stat(path).st_mtime, path))
        return {(written, path) for written, path in found if written > self._clock + 1}

    def _age(self, path):
        """A person types slowly, so each file has settled before the next command, and is newer than the last."""
        self._clock += 1
        with suppress(FileNotFoundError):
            os.utime(path, (self._clock, self._clock))
