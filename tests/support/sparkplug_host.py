"""The Sparkplug Source's logic, with no broker and with a clock that the test moves."""

from headrace.connectors.mqtt.packets import Publish
from headrace.connectors.sparkplug.schema import DataType, Payload
from headrace.resources.sources.sparkplug import SparkplugSource
from headrace_services.adapters.sparkplug.host import Host
from headrace_services.adapters.sparkplug.network import Network
from support.feed import RecordingFeed


def born(name, alias, value=0, **more):
    return {
        "name": name.encode(),
        "alias": alias,
        "datatype": DataType.Int32,
        "int_value": value,
    } | more


def bd_seq(number):
    return {"name": b"bdSeq", "datatype": DataType.Int64, "long_value": number}


class Bench:
    """One node, g/n. `requests` has the time of each rebirth request."""

    def __init__(self, **settings):
        self.settings = SparkplugSource.model_validate({"endpoint": "mqtt://broker"} | settings)
        self.feed = RecordingFeed()
        self.requests = []
        self.refused = []
        self.host = None
        self.connect()

    def connect(self):
        now = self.host.now if self.host else 1000
        self.host = Host(
            self.settings, self.feed, lambda *_: self.requests.append(self.host.now), ""
        )
        self.host.now = now
        self.host.refuse = lambda _topic, _data, refusal: self.refused.append(str(refusal))
        self.network = Network(self.settings, self.host)

    def restart(self):
        self.network.close()
        self.connect()

    def receive(self, topic, data, retain=False):
        self.network.receive(Publish(topic, data, retain, b"", frozenset()))
        self.host.outbox.flush()

    def send(self, kind, seq, *metrics, retain=False, **more):
        topic = f"spBv1.0/g/{kind}/n" + ("/d" if kind[0] == "D" else "")
        self.receive(topic, Payload(seq=seq, metrics=metrics, **more).SerializeToString(), retain)

    def data(self, seq, alias, value, kind="NDATA"):
        self.send(kind, seq, {"alias": alias, "int_value": value})

    def wait(self, seconds):
        for _ in range(seconds):
            self.host.now += 1
            self.network.tick()

    def values(self):
        return {name: self.feed.values(name) for name in self.feed.samples}
