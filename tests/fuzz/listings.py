"""What servers say of their files: index pages, FTP listings, mail and S3's events. The first byte picks which."""

import base64
import io
import json
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from types import SimpleNamespace

from urllib3 import HTTPResponse

from forebay.errors import ConnectionError
from forebay.model.mail import LONGEST_PART, MailPath
from forebay.sources import sqs
from forebay.sources.ftp_listing import read_facts, read_list_line
from forebay.sources.http.client import origin_of
from forebay.sources.http.index import Crawl, Pages
from forebay.sources.imap.attachments import decoded
from forebay.sources.imap.messages import Folder
from forebay.stores.settings import BucketUrl

INDEX = "http://127.0.0.1/out/"  # Never opened: the pages come from memory
RECORD = {"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "b"}, "object": {"key": "in/a+b%C3%A9.csv"}}}
DETAIL = {"bucket": {"name": "b"}, "object": {"key": "in/a.csv"}}
SEEDS = [
    b'\0text/html; charset=latin1\n<base href="/out/"><a href="a%20b.csv">a</a><a href="d/">d</a><a href="../">up</a>',
    b"\0text/html\n<a href='get.php?id=1#x'><link rel=next href='?page=2'><a href=//127.0.0.1:80/out/%2e./x><![if x]>",
    b"\1-rw-r--r--+ 1 ann staff 1200 Mar  4 10:15 a b.csv",
    "\1lrwxrwxrwx 1 0 0 5 4. Mär 2031 a -> b".encode(),
    b"\00103-04-31  10:15AM       <DIR>          in",
    b"\2type=file;size=12;modify=20310304101500.5;unique=1; a.csv",
    b"\3From: Ann <ann@partner.example>\nSubject: =?utf-8?Q?Gr=C3=B6=C3=9Fe?= a/b\nDate: 4 Mar 2031 10:15 +0100\n",
    b"\4text\ncsv\nbase64\nname\n=?utf-8?B?R3LDtsOfZS5jc3Y=?=",
    b"\4application\nzip\nquoted-printable\nfilename*0*\nutf-8'de'o%CC%88\nfilename*1\n.zip",
    b"\5" + json.dumps({"Records": [RECORD]}).encode(),
    b"\5" + json.dumps({"Type": "Notification", "Message": json.dumps({"Records": [RECORD]})}).encode(),
    b"\5" + json.dumps({"source": "aws.s3", "detail-type": "Object Created", "detail": DETAIL}).encode(),
]


def check_index_page(data):
    """The first line is the page's Content-Type. Every other page is empty."""
    kind, _, page = data.partition(b"\n")

    def answer(_, url, etag):
        body, headers = io.BytesIO(page if url == INDEX else b""), {"Content-Type": kind.decode("latin-1")}
        return nullcontext(HTTPResponse(body, headers, 200, preload_content=False))

    pages = Pages(SimpleNamespace(open=answer))
    try:
        files = Crawl(pages, pages.read(INDEX), "").files()
    except ConnectionError:
        return False
    for path, url in files.items():
        assert origin_of(url) == origin_of(INDEX)
        assert path.encode() and not {"", ".", ".."} & set(path.split("/"))
    return bool(files)


def check_list_line(data):
    text = data.decode(errors="replace").partition("\n")[0]
    # Whatever a file is called, the name comes back from a usual line.
    for start in ("-rw-r--r-- 1 ann staff 12 Mar  4 10:15 ", "03-04-31  10:15AM    12 ") if text else ():
        assert read_list_line(start + text)[:3] == (text, "file", 12)
    with suppress(ValueError):
        line = read_list_line(text)
        return bool(line)
    return False


def check_facts(data):
    text = data.decode(errors="replace")
    try:
        line = read_facts(text)
    except ValueError:
        return False
    assert line.name == "." or text.endswith(f"; {line.name}")
    assert (line.size or 0) >= 0 and datetime.fromtimestamp(line.mtime or 0, UTC)
    return True


def list_mail(headers, part):
    """The entries of a folder with one message, whose one attachment the server describes as `part`."""
    answer = {b"BODY[HEADER]": headers, b"INTERNALDATE": datetime(2031, 3, 4, tzinfo=UTC), b"BODYSTRUCTURE": part}
    client = SimpleNamespace(search=lambda _: [1])
    session = SimpleNamespace(select=lambda _: 1, client=client, fetch=lambda uids, _: [(uid, answer) for uid in uids])
    folder = Folder("INBOX", {"since": None, "senders": ["*"], "subject": None})
    folder.refresh(session)
    for entry in folder.entries():
        assert MailPath.of(entry.path).message in folder.by_path
        assert all(0 < len(name.encode()) <= LONGEST_PART and name[0] != "." for name in entry.path.split("/"))
    return folder.entries()


def check_mail_headers(data):
    (_,) = list_mail(data, (b"text", b"csv", None, None, None, b"7bit", 5))
    return True


def check_attachment(data):
    """The lines are the type, the subtype, the encoding, and then the names and values of parameters."""
    kind, subtype, encoding, *parameters = (data + b"\n\n").split(b"\n")
    part = (kind, subtype, tuple(parameters), None, None, encoding, 5, None, (b"attachment", tuple(parameters)))
    assert decoded(base64.encodebytes(data), "base64") == data
    with suppress(ValueError):
        assert len(decoded(data, encoding.decode(errors="replace"))) <= len(data)
    return bool(list_mail(b"", part))


def check_event(data):
    events, told = sqs.events_in(data.decode(errors="replace")), []
    sqs._pass_on(events, [sqs._Listener(BucketUrl.of("s3://b/in"), told.extend)])
    assert all(path.encode() for path in told)
    return bool(events)


CHECKS = [check_index_page, check_list_line, check_facts, check_mail_headers, check_attachment, check_event]


def check(data):
    return bool(data) and CHECKS[data[0] % len(CHECKS)](data[1:])
