import pytest

from forebay.errors import ConnectionError
from forebay.model.mail import MailPath
from forebay.sources.imap.attachments import attachments_in

HEAD = b"From: ann@partner.example\r\nMIME-Version: 1.0\r\n"


@pytest.fixture
def files(mailbox, connect, contents):
    def files(mail):
        mailbox.deliver(mail)
        return {MailPath.of(path).name: content for path, content in contents(connect(mailbox.config)).items()}

    return files


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (b'Content-Type: text/csv; name="=?utf-8?B?R3LDtsOfZS5jc3Y=?="', "Größe.csv"),
        (b'Content-Disposition: attachment; filename="=?latin1?Q?Gr=F6?=\r\n =?latin1?Q?=DFe.csv?="', "Größe.csv"),
        (b"Content-Disposition: attachment; filename*=iso-8859-1'de'Gr%F6%DFe.csv", "Größe.csv"),
        (b"Content-Disposition: inline; filename*0*=utf-8''o%CC%88;\r\n filename*1*=%C3%9F; filename*2=.csv", "öß.csv"),
        ('Content-Disposition: attachment; filename="Größe.csv"'.encode(), "Größe.csv"),
        (b'Content-Disposition: attachment; filename="../a \\"b\\";c.csv"', '_a "b";c.csv'),
        (b"Content-Disposition: attachment; filename=20250304", "20250304"),
        (b'Content-Type: image/png; name="a.csv"', "a.csv"),
        (b"Content-Disposition: attachment; filename=o.csv; filename*=\"utf-8''%C3%B6 (Ann's).csv\"", "ö (Ann's).csv"),
        (b"Content-Disposition: attachment; filename*=idna''a.csv", "idna''a.csv"),
        (b"Subject: =?utf-7?Q?+2AA-?=\r\nContent-Type: text/csv; name=a.csv", "a.csv"),
        (b"Content-Type: text/csv", "attachment.csv"),
    ],
)  # fmt: skip
def test_names_in_a_mail_that_is_nothing_but_its_attachment(files, header, name):
    assert files(HEAD + header + b"\r\n\r\nid\r\n1\r\n") == {name: b"id\r\n1\r\n"}


@pytest.mark.parametrize(("encoding", "body"), [(b"quoted-printable", b"a=F6=\r\n=3Db"), (b"BASE64", b"YfY9\r\nYg==")])
def test_bytes_are_decoded_and_never_recoded(files, encoding, body):
    head = b"Content-Type: text/csv; name=a.csv; charset=latin1\r\nContent-Transfer-Encoding: %b\r\n\r\n" % encoding
    assert files(HEAD + head + body) == {"a.csv": b"a\xf6=b"}


@pytest.mark.parametrize("body", [b"aWQKMQoyC", b"aWQKMQoyCj", b"aWQK\r\n-- cut by the gateway!"])
def test_damaged_base64_is_refused(files, body):
    with pytest.raises(ConnectionError, match="cut off or damaged"):
        files(HEAD + b"Content-Type: text/csv; name=a.csv\r\nContent-Transfer-Encoding: base64\r\n\r\n" + body)


def test_text_logos_and_signatures_are_no_attachments(mailbox, files):
    mail = mailbox.compose({})
    mail.add_alternative('<table><tr><td><img src="cid:logo"></td></tr></table>', subtype="html")
    mail.get_payload()[1].add_related(b"PNG", "image", "png", cid="<logo>")
    mail.add_attachment(b"PNG", "application", "octet-stream", filename="image001.png")
    mail.add_attachment(b"signed", "application", "pkcs7-signature", filename="smime.p7s")
    mail.add_attachment("Sent from my phone", filename="ATT00001.txt")
    mail.add_attachment("id\n", filename="a.txt")
    assert list(files(mail)) == ["a.txt"]


def test_forwarded_mail_and_a_name_that_comes_twice(mailbox, files):
    innermost = mailbox.compose({})
    innermost.set_content(b"3", "text", "csv", filename="report.csv")
    inner, outer = mailbox.compose({"report.csv": "2"}), mailbox.compose({"report.csv": "1"})
    inner.add_attachment(innermost)
    outer.add_attachment(inner, filename="Daily report.eml")
    assert files(outer) == {"report.csv": b"1", "report_2.csv": b"2", "report_3.csv": b"3"}


def test_parts_that_a_server_describes_badly_hide_no_other():
    parts = [
        (None, None, None, None, None, b"7BIT", 0, None, None, None, None),
        (b"alternative", (b"boundary", b"x"), None, None),
        (b"message", b"rfc822", (b"name", b"old.eml"), None, None, b"7BIT", 90, None, None, 2),
        (b"text", b"csv", (b"name", b"a.csv"), None, None, None, 5, 2),
    ]
    assert {name: each.section for name, each in attachments_in((parts, b"mixed")).items()} == {
        "old.eml": "3",
        "a.csv": "4",
    }


def test_a_bounce_delivers_nothing(mailbox, files):
    bounce = mailbox.compose({})
    bounce.add_attachment(mailbox.compose({"report.csv": "1"}))
    assert files(bounce.as_bytes().replace(b"multipart/mixed", b"multipart/report", 1)) == {}
