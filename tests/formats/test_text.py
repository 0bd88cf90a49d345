import random
from dataclasses import replace

import pytest

from forebay.errors import BadFile
from forebay.formats.encoding import _chosen, encoding_of
from forebay.formats.text import chunks, lines_of
from forebay.model.options import Limits
from tests.formats.delimited.reading import document, read

WESTERN = [
    "café",
    "Müller",
    "Århus",
    "£3",
    "20°C",
    "m³",
    "it’s",
    "crème brûlée",
    "São João",
    "€5",
    "naïve",
    "Øre",
    "°C °F",
    "não",
    "Câmara",
    "não más você só",
    "Škoda",
    "“x”",
    "MÜLLER KÖLN",
    "Šentilj Paysandú Thiès Ísafjörður",
]
ELSEWHERE = {
    "cp1250": "Łódź Kraków Gdańsk Wrocław Częstochowa Białystok",
    "cp1251": "Москва Новосибирск Казань",
    "koi8-r": "Москва Новосибирск Казань",
    "cp1253": "Αθήνα Θεσσαλονίκη Πάτρα",
    "cp1254": "İstanbul Şanlıurfa Eskişehir Diyarbakır Muğla",
    "cp850": "Müller Köln Straße Düsseldorf Bäckerei",
    "cp866": "Москва Новосибирск Казань",
    "cp932": "東京都 大阪府 さいたま市 名古屋",
    "gb18030": "北京市 上海市 广州市 深圳",
    "cp949": "서울특별시 부산광역시 인천",
    "utf-8": "東京都 café",
    "utf-8-sig": "café",
    "utf-16": "東京都 café",
    "utf-16-be": "Ayr Ely Rye Genève",
    "utf-32": "café",
}


def table(words):
    return "id,name\n" + "".join(f"{number},{word}\n" for number, word in enumerate(words))


def decoded(data, size=None, **settings):
    source = document(data, **settings)
    return b"".join(chunk.data for chunk in chunks(source, encoding_of(source), size)).decode()


@pytest.mark.parametrize("word", WESTERN)
def test_windows_1252_wins_close_calls(word):
    assert decoded(table([word]).encode("cp1252")) == table([word])


@pytest.mark.parametrize("word", WESTERN)
def test_windows_1252_wins_where_one_word_comes_again_and_again(word):
    assert decoded(table([word, "Open"] * 15).encode("cp1252")) == table([word, "Open"] * 15)


def test_the_encoding_of_the_first_file_settles_a_close_call():
    close = table(["Pędzik"]).encode("cp1250")
    assert encoding_of(replace(document(close), usual={"encoding": "cp1250"})) == "cp1250"
    clear = table(["Москва", "Новосибирск", "Казань"]).encode("cp1251")
    assert encoding_of(replace(document(clear), usual={"encoding": "cp1252"})) == "cp1251"


@pytest.mark.parametrize("words", ["Operações;Município;Saídas", "Länge;Höhe;Stück", "Año;Población;Número"])
@pytest.mark.parametrize("between", ["\n", ";"])
def test_a_few_accents_among_many_figures_are_western(words, between):
    content = between.join([words, *(f"{day}/2031;{day * 137}.25" for day in range(60))]) + "\n"
    assert decoded(content.encode("cp1252")) == content


def test_a_tie_between_other_code_pages_stops_the_file():
    with pytest.raises(BadFile, match=r"equally well.*format\.encoding"):
        decoded(table([*["Open", "Closed"] * 9, "Araújo"]).encode("cp850"))


def test_a_close_call_with_an_east_asian_code_page_stops_the_file():
    with pytest.raises(BadFile, match="cp1251 and cp932"):
        _chosen({"cp1251": 0.021, "cp932": 0.019}, "", "山田".encode("cp932"))


@pytest.mark.parametrize("encoding, words", ELSEWHERE.items())
def test_other_encodings_are_found(encoding, words):
    assert decoded(table(words.split()).encode(encoding), size=7) == table(words.split())


@pytest.mark.parametrize("ending", ["9,café\n", "9,café"])
def test_a_first_accent_far_into_the_file(ending):
    content = "1,plain\n" * 270_000 + ending
    assert decoded(content.encode("cp1252")) == content


def test_the_note_shows_a_word_as_it_was_read():
    notes = read(table(["Москва", "Новосибирск", "Казань"]).encode("cp1251")).parser.notes
    assert notes == ['Read as cp1251, as in "Москва". If letters look wrong, set format.encoding.']


def test_the_option_overrides_the_guess():
    assert decoded("é".encode("cp850"), encoding="cp850") == "é"


def test_binary_content_is_refused():
    with pytest.raises(BadFile, match="binary"):
        decoded(b"\x89PNG\r\n\x1a\n" + bytes(range(256)) * 8)


@pytest.mark.parametrize(
    "data, encoding",
    [
        ("é\né\r\né\n".encode() + b"\xff\n", None),
        ("é\n".encode() + b"a\n" * 2 + b"\xe9\n" + b"a\n" * 50_000, None),
        (b"a\nb\nc\n\xe9\n" + "é\nü\n".encode(), None),
        (b"a\nb\rc\n\x81\n", "cp1252"),
        ("a\nb\nc\nd".encode("utf-16") + b"\x00", None),
    ],
    ids=["damaged utf-8", "mixed encodings", "damaged first", "unassigned byte", "cut utf-16"],
)
def test_undecodable_bytes_are_refused_with_their_line(data, encoding):
    with pytest.raises(BadFile) as refusal:
        decoded(data, encoding=encoding)
    assert refusal.value.line == 4


def test_a_line_past_the_limit_is_refused():
    limits = Limits(record_bytes=10)
    assert decoded(b"0123456789\r\n" * 9, limits=limits) == "0123456789\r\n" * 9
    with pytest.raises(BadFile, match=r"line 2.*limits\.record_bytes"):
        decoded(b"a\n" + b"x" * 11 + b"\n", limits=limits)


def test_chunks_hold_whole_lines_with_their_numbers():
    rng = random.Random(1)
    for _ in range(300):
        data = "".join(rng.choices(["a", "é", "\n", "\r", "\r\n"], k=rng.randint(0, 30))).encode()
        found = [
            (chunk.first_line + at, line)
            for chunk in chunks(document(data), "utf-8", rng.randint(1, 9))
            for at, line in enumerate(lines_of(chunk).to_pylist())
        ]
        assert found == list(enumerate(map(bytes.decode, data.splitlines()), 1))
