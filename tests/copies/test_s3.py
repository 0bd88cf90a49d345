"""Parts, aborts and conditions, as S3 sees them."""

from pathlib import Path

import pytest

from forebay.errors import Conflict, Transient
from forebay.stores import open_bucket, s3_uploads
from forebay.stores import s3 as s3_module
from forebay.stores.obstore_bucket import ObstoreBucket
from tests.servers.places import s3, s3_client
from tests.site import until

MIB = 1 << 20


class Observed:
    def __init__(self, place):
        self.config, self.put = place.config | {"part_size": 5 * MIB}, place.put
        self.client, self.prefix = s3_client(place.config["endpoint"]), place.config["url"].rpartition("/")[2]

    def objects(self):
        found = self.client.list_objects_v2(Bucket="test", Prefix=self.prefix).get("Contents", ())
        return {each["Key"].partition("/")[2]: each["ETag"].strip('"') for each in found}

    def uploads(self):
        found = self.client.list_multipart_uploads(Bucket="test", Prefix=self.prefix).get("Uploads", ())
        return [each["Key"].partition("/")[2] for each in found]


@pytest.fixture
def bucket(servers):
    return Observed(s3(servers))


@pytest.fixture
def before_parts(monkeypatch):
    def install(action):
        real = s3_uploads.Slice
        monkeypatch.setattr(s3_uploads, "Slice", lambda path, start, end: action(start) or real(path, start, end))

    return install


def fail_second_part(start):
    if start:
        raise Transient("cut")


def test_parts_have_exactly_the_size(bucket, open_destination, file_of):
    open_destination(bucket.config).put("a", file_of(bytes(12 * MIB)))
    assert {key: etag[-2:] for key, etag in bucket.objects().items()} == {"a": "-3"}
    parts = [bucket.client.head_object(Bucket="test", Key=f"{bucket.prefix}/a", PartNumber=n) for n in (1, 2, 3)]
    assert [part["ContentLength"] for part in parts] == [5 * MIB, 5 * MIB, 2 * MIB]


def test_a_small_object_takes_one_request(servers, bucket, open_destination, file_of):
    destination = open_destination(bucket.config)
    destination.put("first", file_of(b"1"))
    destination.put("second", file_of(b"2"))
    assert servers.log("moto").count(f"{bucket.prefix}/second") == 1


def test_a_failed_upload_is_aborted(bucket, open_destination, file_of, before_parts):
    before_parts(fail_second_part)
    with pytest.raises(Transient, match="cut"):
        open_destination(bucket.config).put("a", file_of(bytes(6 * MIB)))
    assert (bucket.objects(), bucket.uploads()) == ({}, [])


def test_sweep_aborts_only_our_own_old_uploads(bucket, open_destination, file_of, before_parts, monkeypatch):
    bucket.client.create_multipart_upload(Bucket="test", Key=f"{bucket.prefix}/theirs")
    before_parts(fail_second_part)
    with monkeypatch.context() as killed, pytest.raises(Transient):
        killed.setattr(s3_uploads._Upload, "abort", lambda *arguments: None)
        open_destination(bucket.config).put("ours", file_of(bytes(6 * MIB)))
    open_destination(bucket.config).sweep(3600)
    assert sorted(bucket.uploads()) == ["ours", "theirs"]
    open_destination(bucket.config).sweep(0)
    assert (bucket.objects(), bucket.uploads()) == ({}, ["theirs"])


@pytest.mark.parametrize("after_a_small_one", [True, False])
def test_an_object_that_appears_during_an_upload_is_kept(
    bucket, open_destination, file_of, before_parts, after_a_small_one
):
    destination = open_destination(bucket.config)
    if after_a_small_one:
        destination.put("first", file_of(b"1"))
    before_parts(lambda start: None if start else bucket.put("a", b"theirs"))
    with pytest.raises(Conflict):
        destination.put("a", file_of(bytes(6 * MIB)))
    assert (b"".join(destination.read("a")), bucket.uploads()) == (b"theirs", [])


@pytest.mark.parametrize("refuses", [True, False])
def test_a_store_without_conditional_writes_is_checked_first(bucket, open_destination, file_of, monkeypatch, refuses):
    real = ObstoreBucket.put

    def put(self, key, data, overwrite):
        if refuses and not overwrite:
            raise Transient("NotImplemented: A header you provided implies functionality that is not implemented")
        real(self, key, data, True)

    monkeypatch.setattr(ObstoreBucket, "put", put)
    destination = open_destination(bucket.config)
    for key in ("a", "b"):
        destination.put(key, file_of(b"1"))
        with pytest.raises(Conflict):
            destination.put(key, file_of(b"2"))
        assert b"".join(destination.read(key)) == b"1"


def test_an_object_too_large_for_one_copy_is_copied_in_parts(bucket, monkeypatch):
    monkeypatch.setattr(s3_module, "_LARGEST_COPY", 5 * MIB)
    monkeypatch.setattr(s3_uploads, "_COPY_PART", 5 * MIB)
    bucket.put("a", content := b"12345" * MIB + b"end")
    store = open_bucket(bucket.config, {})
    store.copy(store.head(f"{bucket.prefix}/a"), f"{bucket.prefix}/b")
    assert bucket.objects()["b"].endswith("-2")
    assert b"".join(store.read(f"{bucket.prefix}/b")) == content


@pytest.fixture
def parts_sent(monkeypatch):
    sent, call = [], s3_module.S3Bucket.call

    def noted(self, verb, operation, key, **arguments):
        answer = call(self, verb, operation, key, **arguments)
        sent.extend([arguments["PartNumber"]] if operation == "upload_part" else [])
        return answer

    monkeypatch.setattr(s3_module.S3Bucket, "call", noted)
    return sent


@pytest.mark.parametrize(("early", "sent"), [(b"a", [1, 2, 3]), (b"\0", [1, 2, 2, 3])], ids=["in order", "a hole"])
def test_parts_go_while_the_file_grows_and_count_only_if_they_stay(
    bucket, open_destination, file_of, parts_sent, early, sent
):
    destination, path, final = open_destination(bucket.config), file_of(b""), b"a" * 11 * MIB
    destination.expect("a", path, len(final))
    Path(path).write_bytes(final[: 9 * MIB] + early * MIB)
    until(lambda: len(parts_sent) == 2)
    assert "a" not in bucket.objects()
    with open(path, "r+b") as file:
        file.write(final)
    destination.put("a", path)
    assert (b"".join(destination.read("a")) == final, sorted(parts_sent)) == (True, sent)
    assert (list(bucket.objects()), bucket.uploads()) == (["a"], [])


def test_a_head_start_that_is_begun_again_or_never_used_is_aborted(bucket, open_destination, file_of):
    destination, path = open_destination(bucket.config), file_of(b"a" * 6 * MIB)
    for _ in range(2):
        destination.expect("a", path, 11 * MIB)
    until(lambda: bucket.uploads() == ["a"])
    destination.close()
    assert (bucket.objects(), bucket.uploads()) == ({}, [])


def test_a_head_start_overwrites_nothing(bucket, open_destination, file_of):
    destination, path = open_destination(bucket.config), file_of(b"a" * 11 * MIB)
    destination.expect("a", path, 11 * MIB)
    destination.put("a", file_of(b"theirs"))
    with pytest.raises(Conflict):
        destination.put("a", path)
    assert (b"".join(destination.read("a")), bucket.uploads()) == (b"theirs", [])


def test_a_head_start_that_cannot_begin_costs_nothing(bucket, open_destination, file_of, monkeypatch):
    call, refused = s3_module.S3Bucket.call, []

    def refusing_once(self, verb, operation, key, **arguments):
        if operation == "create_multipart_upload" and not refused:
            refused.append(key)
            raise Transient("Slow down.")
        return call(self, verb, operation, key, **arguments)

    monkeypatch.setattr(s3_module.S3Bucket, "call", refusing_once)
    destination, path = open_destination(bucket.config), file_of(b"a" * 11 * MIB)
    destination.expect("a", path, 11 * MIB)
    destination.put("a", path)
    destination.close()
    assert (len(refused), b"".join(destination.read("a")) == b"a" * 11 * MIB) == (1, True)
    assert (list(bucket.objects()), bucket.uploads()) == (["a"], [])
