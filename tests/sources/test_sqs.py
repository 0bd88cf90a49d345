import json
import uuid

import boto3
import pytest

import forebay
from forebay.sources import sqs
from tests.site import Site, csv, until

DIRECT = {"Records": [{"eventName": "ObjectCreated:Put", "s3": {"bucket": {"name": "b"}, "object": {"key": "a+%2B"}}}]}
BRIDGED = {"source": "aws.s3", "detail": {"bucket": {"name": "b"}, "object": {"key": "a+1"}}}


@pytest.mark.parametrize(
    ("message", "keys"),
    [
        (DIRECT, ["a +"]),
        ({"Type": "Notification", "Message": json.dumps(DIRECT)}, ["a +"]),
        (BRIDGED, ["a 1", "a+1"]),
        (BRIDGED | {"detail-type": "Object Deleted"}, [""]),
        ({"Event": "s3:TestEvent", "Bucket": "b"}, [""]),
        ({"Records": [{"eventSource": "aws:ses"}]}, []),
        ({"Type": "Notification", "Message": "Hello"}, []),
        ([1], []),
        ({"Event": "s3:TestEvent", "Bucket": ["b"]}, []),
        (BRIDGED | {"detail": {"bucket": {"name": "b"}, "object": {"key": "\ud800"}}}, []),
    ],
)
def test_the_keys_in_a_message(message, keys):
    assert sqs.events_in(json.dumps(message)) == [("b", key) for key in keys]


class Account:
    """A new bucket and a new queue on moto."""

    def __init__(self, server):
        self.name, endpoint = f"b{uuid.uuid4().hex}", server["MOTO_ENDPOINT"]
        keys = {"endpoint_url": endpoint, "aws_access_key_id": "test", "aws_secret_access_key": "test"}
        self.s3, self.sqs, self.sns = (boto3.client(name, "us-east-1", **keys) for name in ("s3", "sqs", "sns"))
        self.s3.create_bucket(Bucket=self.name)
        self.queue = self.sqs.create_queue(QueueName=self.name)["QueueUrl"]
        self.settings = {"endpoint": endpoint, "region": "us-east-1", "events": self.queue}
        self.settings |= {"access_key": "test", "secret_key": server["MOTO_SECRET_KEY"]}

    def attributes(self):
        return self.sqs.get_queue_attributes(QueueUrl=self.queue, AttributeNames=["All"])["Attributes"]

    def messages(self):
        return sum(int(self.attributes()[f"ApproximateNumberOfMessages{kind}"]) for kind in ("", "NotVisible"))

    def notify(self, by_sns):
        arn, created = self.attributes()["QueueArn"], {"Events": ["s3:ObjectCreated:*"]}
        rules = {"QueueConfigurations": [{"QueueArn": arn, **created}]}
        if by_sns:
            topic = self.sns.create_topic(Name=self.name)["TopicArn"]
            self.sns.subscribe(TopicArn=topic, Protocol="sqs", Endpoint=arn)
            rules = {"TopicConfigurations": [{"TopicArn": topic, **created}]}
        self.s3.put_bucket_notification_configuration(Bucket=self.name, NotificationConfiguration=rules)

    def put(self, key, content):
        self.s3.put_object(Bucket=self.name, Key=key, Body=content)


@pytest.fixture
def account(servers, monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setattr(sqs, "LONG_POLL", 1)
    return Account(servers("moto"))


@pytest.mark.parametrize("by_sns", [False, True])
def test_two_pipelines_share_a_queue_and_leave_what_is_not_theirs(account, tmp_path, by_sns):
    site = Site(tmp_path).configure(poll_interval="1h", debounce=0)
    site.config["pipelines"] = {
        name: site.pipeline
        | {"table": name, "connections": [{"url": f"s3://{account.name}/{name}", **account.settings}]}
        for name in "tu"
    }
    for name in "tu":
        account.put(f"{name}/{name}.csv", csv(1))
    account.notify(by_sns)
    account.sqs.send_message(QueueUrl=account.queue, MessageBody="Another program's message")
    with site.configure().watching():
        until(lambda: list(site.statuses().values()) == ["loaded"] * 2)
        for key in ("t/a b+é%20.csv", "u/sub/b.csv", "tt/c.csv"):
            account.put(key, csv(2))
        until(lambda: list(site.statuses().values()) == ["loaded"] * 4 and account.messages() == 1)
    assert (site.ids("t"), site.ids("u")) == ([1, 2], [1, 2])


def test_validate_reaches_the_queue(account, tmp_path):
    connection = {"url": f"s3://{account.name}", **account.settings}
    assert forebay.validate(config=Site(tmp_path).configure(connections=[connection]).folder).ok
    account.sqs.delete_queue(QueueUrl=account.queue)
    (problem,) = forebay.validate(config=tmp_path).pipelines[0].problems
    assert f"The queue {account.queue} cannot be read" in problem.message
