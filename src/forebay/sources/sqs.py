"""Listens to an SQS queue for S3's events, whether S3 sends them there itself, or through SNS or EventBridge."""

from __future__ import annotations

import json
import re
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import unquote_plus, urlsplit

from botocore.exceptions import BotoCoreError, ClientError  # type: ignore[import-untyped]

from forebay.errors import ConnectionError
from forebay.sources.connection import Tell
from forebay.stores.aws import Aws
from forebay.stores.settings import BucketUrl

LONG_POLL = 20  # Seconds, which is the most that SQS allows
_REGION = re.compile(r"(?:^|\.)([a-z]{2,4}(?:-[a-z]+)+-\d+)\.")


class S3Event(NamedTuple):
    bucket: str
    key: str  # "" for one that names no object, such as S3's first test of the queue


class _Listener(NamedTuple):
    url: BucketUrl
    tell: Tell


# A message goes to only one of those who ask the queue. So whoever gets it tells all pipelines that use that queue.
_listeners: dict[str, list[_Listener]] = {}


def listen(settings: Mapping[str, Any], tell: Tell, stop: threading.Event) -> None:
    queue, listener = settings["events"], _Listener(BucketUrl.of(settings["url"]), tell)
    listeners = _listeners.setdefault(queue, [])
    listeners.append(listener)
    try:
        with _client(settings) as client:
            while not stop.is_set():
                answer = client.receive_message(QueueUrl=queue, MaxNumberOfMessages=10, WaitTimeSeconds=LONG_POLL)
                if stop.is_set():
                    return
                # What is no event of these buckets may be another program's, and stays in the queue.
                told = [each for each in answer.get("Messages", ()) if _pass_on(events_in(each["Body"]), listeners)]
                if told:
                    entries = [{"Id": str(n), "ReceiptHandle": each["ReceiptHandle"]} for n, each in enumerate(told)]
                    client.delete_message_batch(QueueUrl=queue, Entries=entries)
    finally:
        listeners.remove(listener)


def check(settings: Mapping[str, Any]) -> None:
    """Raises ConnectionError unless the queue is there. It takes no message."""
    with _client(settings) as client:
        client.get_queue_attributes(QueueUrl=settings["events"], AttributeNames=["QueueArn"])


def events_in(body: str) -> list[S3Event]:
    """Nothing, for a message that is not from S3."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
        message = json.loads(body)
        if message.get("Type") == "Notification":
            return events_in(message["Message"])
        if message.get("Event") == "s3:TestEvent":
            return [_event(message["Bucket"], "")]
        if message.get("source") == "aws.s3":
            # The key is tried both as it stands and unescaped, since a name too many costs only a look.
            bucket, key = message["detail"]["bucket"]["name"], message["detail"]["object"]["key"]
            is_removal = message.get("detail-type") == "Object Deleted"
            return [_event(bucket, each) for each in ([""] if is_removal else sorted({key, unquote_plus(key)}))]
        return [_from_record(record) for record in message["Records"]]
    return []


def _from_record(record: Mapping[str, Any]) -> S3Event:
    is_removal = re.search("ObjectRemoved|LifecycleExpiration", record.get("eventName", ""))
    return _event(record["s3"]["bucket"]["name"], "" if is_removal else unquote_plus(record["s3"]["object"]["key"]))


def _event(bucket: Any, key: Any) -> S3Event:
    """Raises unless both are valid text. JSON can hold any other type there, or half of a surrogate pair."""
    return S3Event(bucket.encode().decode(), key.encode().decode())


def _pass_on(events: list[S3Event], listeners: list[_Listener]) -> bool:
    """Returns whether all the events are about buckets that someone listens for."""
    for url, tell in list(listeners):
        keys = [event.key for event in events if event.bucket == url.bucket and event.key]
        folder = url.prefix and f"{url.prefix}/"
        paths = [key.removeprefix(folder) for key in keys if key.startswith(folder) and not key.endswith("/")]
        if paths := paths + [key.rpartition("/")[2] for key in keys if key == url.prefix]:
            tell(paths)
    return bool(events) and {event.bucket for event in events} <= {listener.url.bucket for listener in listeners}


@contextmanager
def _client(settings: Mapping[str, Any]) -> Iterator[Any]:
    """The queue's URL says where the service is, and the credentials are the bucket's."""
    address = urlsplit(settings["events"])
    region = found[1] if (found := _REGION.search(address.netloc)) else None
    try:
        aws = Aws({**settings, "anonymous": False}, "", 1)
        with closing(aws.queue_client(f"{address.scheme}://{address.netloc}", region, LONG_POLL)) as client:
            yield client
    except (BotoCoreError, ClientError) as error:
        raise ConnectionError(f"The queue {settings['events']} cannot be read: {error}") from error
