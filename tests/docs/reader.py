"""Follows a page of the manual from top to bottom, as its reader would, in a folder with a copy of `examples/`.

| Block | What the reader does |
|---|---|
| `sh` | Types it. With the mark `background`, its one command runs until the page ends |
| `sql` | Gives it to `forebay query` |
| `python` | Runs it. A page's blocks share their variables |
| `text` | Expects it as all that the block before it printed |
| `log` | Waits until the background command has printed it |
| Any with `file=NAME`, or a first line such as `# forebay.yaml` | Saves it under that name |
| Any with `not-run=REASON` or `run-by=TEST` | Passes over it. test_examples.py lists and checks these |
| Other `yaml` | Passes over it. test_examples.py validates it as a config or a part of one |

In what is expected, `…` stands for any part of a line, or for any lines if it is alone. A time such as `in 0.4 s` may
differ. Only a block's last command may fail, and only if the page shows what it prints. A block inside an HTML comment
is followed too, so a page can prepare files that its reader need not see.
"""

import io
import os
import re
import shlex
import sys
from contextlib import ExitStack, contextmanager, redirect_stdout
from itertools import pairwise
from unittest.mock import patch

from tests.docs.pages import ROOT, blocks
from tests.docs.shell import Shell, commands
from tests.examples.terminal import Terminal, copy_example


def fits(printed, shown):
    lines = [re.sub(r"in\\ \d+\\\.\d\\ s", r"in [\\d.]+ s", re.escape(line)) for line in shown.splitlines()]
    return re.fullmatch("".join(r"(?:.*\n)*" if x == "…" else x.replace("…", ".*") + "\n" for x in lines), printed)


@contextmanager
def reading(user, **programs):
    copy_example("", user.folder / "examples")
    sys.path.insert(0, str(user.folder))
    with patch.dict(os.environ, Terminal(user.folder).environment), ExitStack() as background:
        yield Reader(Shell(user.folder, **programs), background)


class Reader:
    def __init__(self, shell, background):
        self._shell, self._background = shell, background
        self._variables = {"__name__": "__main__"}
        self._watch, self._log = None, ""

    def follow(self, page):
        self.follow_blocks([each for each in blocks(pages=[page]) if not each.marks.keys() & {"not-run", "run-by"}])

    def follow_blocks(self, steps):
        printed = None
        for block, following in pairwise([*steps, None]):
            if _is_output(block):
                assert printed is not None, f"{block} is the output of nothing. Mark it `not-run=figure` if that is so."
                assert fits(printed, block.text), f"{block} differs from what was printed:\n{printed}"
                printed = None
            else:
                printed = self._do(block, may_fail=_is_output(following))

    def _do(self, block, may_fail):
        """What the block printed, or None if it is not of a kind that prints."""
        if block.file_name:
            self._shell.write(block.file_name, block.text)
        elif "background" in block.marks:
            _, *arguments = shlex.split(*commands(block.text), comments=True)
            self._watch = self._background.enter_context(Terminal(os.getcwd()).watching(*arguments))
        elif block.language == "log":
            self._log += block.text
            self._watch.until(lambda: self._watch.log.count("\n") >= self._log.count("\n"))
            assert fits(self._watch.log, self._log), f"{block} differs from what was logged:\n{self._watch.log}"
        elif block.language == "sh":
            return self._type(block, commands(block.text), may_fail)
        elif block.language == "sql":
            return self._type(block, [f"forebay query -- {shlex.quote(block.text)}"], may_fail=False)
        elif block.language == "python":
            with redirect_stdout(io.StringIO()) as printed:
                exec(compile("\n" * block.line + block.text, str(ROOT / block.page), "exec"), self._variables)
            return printed.getvalue()
        else:
            assert block.language == "yaml", f"Nothing runs {block}. See tests/docs/reader.py for the marks."
        return None

    def _type(self, block, lines, may_fail):
        printed = ""
        for number, command in enumerate(lines, 1):
            status, output = self._shell.run(command)
            assert status == 0 or (may_fail and number == len(lines)), f"{block}: {command}\n{output}"
            printed += output
        return printed


def _is_output(block):
    return block is not None and block.language == "text" and not block.file_name
