"""The reader of the manual notices a page that is wrong, and starts nothing that it should not."""

import pytest

from tests.docs.pages import Block
from tests.docs.reader import reading


@pytest.mark.parametrize(
    "steps, complaint",
    [
        ([("sh", "echo one\necho two\n"), ("text", "one\n")], "differs"),
        ([("sh", "echo one\n"), ("text", "…\ntwo\n")], "differs"),
        ([("python", "print(1)\n"), ("text", "2\n")], "differs"),
        ([("sh", "forebay run > /dev/null\n")], "no forebay.yaml"),
        ([("sh", "forebay run\necho done\n"), ("text", "…\ndone\n")], "no forebay.yaml"),
        ([("text", "one\n")], "the output of nothing"),
        ([("console", "$ forebay run\n")], "Nothing runs"),
        ([("sh", "true\n")], "does not start true"),
        ([("sh", "forebay load http://127.0.0.1:0/a.csv\n")], "no other host"),
        ([("sh", "forebay watch\n")], "would not end"),
    ],
)
def test_a_wrong_page_fails(user, steps, complaint):
    with reading(user) as reader, pytest.raises(AssertionError, match=complaint):
        reader.follow_blocks([Block("page.md", 1, language, text, {}) for language, text in steps])
