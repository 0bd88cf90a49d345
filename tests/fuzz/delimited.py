"""The sniffer, the readers of delimited and fixed-width text, and the grammars. The first byte picks the settings."""

from forebay.model.options import Trailer
from tests.fuzz.outcome import read

SETTINGS = [
    {},
    {"type": "delimited"},
    {"delimiter": ",", "quote": '"', "escape": "", "header": False, "skip_rows": 0, "encoding": "utf-8"},
    {"escape": "\\", "short_rows": "pad"},
    {"skip_rows": 1, "skip_footer": 1},
    {"widths": (3, 6, 5)},
    {"trailer": Trailer(r"T (?<rows>\S*) (?<sum>\S*)", "n")},
]
SEEDS = [
    b'\0id,name,day\n1,"Lee, ""A""",23/06/2031\r\n2,"x\ny",2031-03-04 10:00+02:00\n',
    b"\0Report\n\nid;n\n;kg\n1;1.250,5\n2;(3,5)\nTotal;1247\n\x1a",
    b"\0sep=|\n#a|b\n'x'|1e5\n'y'|caf\xe9\n",
    b"\0" + "a\tb\n--\t---\n1\té\n".encode("utf-16"),
    b"\1a::b::c\n1::2::3\n4::5::6",
    b"\1a  b   c\n1  2.5 3\n4  5   6\n",
    b'\0021,"a""b"\n2,c\n',
    b'\3a, b\n1, "x\\"y"\n2\n',
    b"\4title\na,b\n1,2\nend\n",
    b"\5id name  n    \n1  Ann   1.50 \n2  Bob   2.50 \n",
    b"\6a,n\nx,1.5\ny,2\nT 2 3.5\n",
]


def check(data):
    choice = data[0] % len(SETTINGS) if data else 0
    found = read(data[1:], **SETTINGS[choice])
    if found and found.parser.dialect["type"] == "delimited":
        numbers = [*found.lines, *(reject.line for reject in found.rejects)]
        assert len(set(numbers)) == len(numbers)
        if choice == 2 and not found.rejects and not set(data[1:]) & set(b'"\0\x1a\xef'):
            split = [tuple(line.decode().split(",")) for line in data[1:].splitlines() if line.strip(b", \t")]
            assert found.rows == split or "totals" in " ".join(found.parser.notes)
    return bool(found)
