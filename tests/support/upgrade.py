"""A site whose manifests suit the last release too, its load, and the checks after an upgrade."""

import getpass
import json
import threading
from collections import Counter
from contextlib import suppress

import psycopg
from paho.mqtt.client import CallbackAPIVersion, Client

from support.databases import query
from support.manifests import resource, route, update
from support.servers import TOOLS, Server, tool
from support.site import HEADRACE
from support.waiting import free_port

RELEASED = TOOLS / "release"
SIGNALS = 20
COLUMNS = ("topic", "valueLong", "agg")
_FIRST_MS = 1_700_000_000_000
_TO_BOTH = {
    "subscribe": ["load/#", "ecv1/+/+/+/data/#"],
    "outputs": [{"destination": "database"}, {"destination": "files"}],
}


class Broker(Server):
    def __init__(self, host="127.0.0.1"):
        super().__init__()
        self.endpoint = f"mqtt://{host}:{self.port}"
        lines = [f"user {getpass.getuser()}", "allow_anonymous true", "max_queued_messages 0"]
        lines += ["max_inflight_messages 1000", "log_type error", "log_type subscribe"]
        lines += [f"listener {self.port} {each}" for each in {host, "127.0.0.1"}]
        (self.folder / "conf").write_text("\n".join(lines) + "\n")

    def command(self):
        return [tool("mosquitto"), "-c", self.folder / "conf"]

    def has_subscriber(self):
        return " load/#" in (self.folder / "log").read_text()


class Plant(Server):
    def __init__(self, host="127.0.0.1"):
        super().__init__()
        self.host = host

    def command(self):
        ports = [f"--modbus-port={self.port}", f"--opcua-port={free_port()}"]
        return [*HEADRACE, "simulate", "--host", self.host, *ports]

    def is_ready(self):
        return "Modbus" in (self.folder / "log").read_text()


class Load:
    """Publishes 0, 1, 2 and so on, until the block ends."""

    def __init__(self, broker):
        self.sent = 0
        self._client = Client(CallbackAPIVersion.VERSION2)
        self._client.connect("127.0.0.1", broker.port)
        self._stopping = threading.Event()
        self._publishing = threading.Lock()
        self._awaited = None
        self._thread = threading.Thread(target=self._publish)

    def __enter__(self):
        self._client.loop_start()
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stopping.set()
        self._thread.join()
        self._client.disconnect()
        self._client.loop_stop()

    def pause_until(self, probe):
        """Publish nothing from now until the probe is true. The call itself returns at once.

        The release's MQTT adapter can repeat messages that arrive while it stops.
        """
        with self._publishing:
            self._awaited = probe

    def _publish(self):
        while not self._stopping.wait(0.1):
            with self._publishing:
                if not self._awaited or self._awaited():
                    self._awaited = None
                    self._publish_each_signal()

    def _publish_each_signal(self):
        for signal in range(SIGNALS):
            message = update(self.sent, f"s{signal}", sourceTsMs=_FIRST_MS + self.sent)
            last = self._client.publish(f"load/s{signal}", json.dumps(message), qos=1)
            self.sent += 1
        last.wait_for_publish()


def windows(grace):
    """Short windows, and one that stays open. An edit of the grace closes them all."""
    short, long = (
        {"aggregate": {"window": length, "grace": grace, "fn": ["count", "sum"]}}
        for length in ("2s", "1000d")
    )
    return [
        route("short", short, **_TO_BOTH),
        route("long", long, subscribe=["load/#"], to="totals"),
    ]


def manifests(broker, plant, dsn, **pod):
    signals = [
        {"name": "Voltage L1/N", "table": "input", "address": 0, "type": "float32"},
        {"name": "Power", "table": "input", "address": 4, "type": "float32"},
    ]
    group = {"pollIntervalMs": 200, "publishMode": "always", "signals": signals}
    meter = {"host": plant.host, "port": plant.port, "pollGroups": [group]}
    folders = {name: {"dir": name, "rollEverySecs": 2} for name in ("files", "totals")}
    return [
        resource("Source", "load", mqtt={"endpoint": broker.endpoint, "topics": ["load/#"]}, **pod),
        resource("Source", "meter", modbus=meter),
        route("raw", **_TO_BOTH),
        resource("Destination", "database", timescale={"dsn": dsn}),
        *(resource("Destination", name, file=file, **pod) for name, file in folders.items()),
    ]


def points(dsn):
    """The id, URI and name of each point that has a value."""
    statement = "SELECT DISTINCT point_id, uri, name FROM points JOIN observations USING (point_id)"
    with suppress(psycopg.errors.UndefinedTable):
        return set(query(dsn, statement))
    return set()


def has_every_point(dsn):
    """Each signal has a point for its readings, and one for each reducer."""
    return len(points(dsn)) == 3 * (SIGNALS + 2)


def row_counts(dsn):
    return Counter(dict(query(dsn, "SELECT point_id, count(*) FROM observations GROUP BY 1")))


def every_point_has_grown(dsn, before):
    return (row_counts(dsn) - before).keys() >= before.keys()


def has_readings(rows, count):
    return sum(not row["agg"] for row in _of_load(rows)) >= count


def has_folded(rows, sent):
    """Whether a folder's rollups have counted this many readings, or more."""
    return _totals(rows)[0] >= sent


def check_numbers(files, totals, dsn, sent):
    """Each number is once in the files, in a short window, in the long one and in the database."""
    expected = list(range(sent))
    assert sorted(row["valueLong"] for row in _of_load(files) if not row["agg"]) == expected
    assert _totals(files) == _totals(totals) == (sent, sum(expected))
    # Had the upgrade closed the long window, each signal would have two rollups.
    assert len(totals) == SIGNALS
    assert stored_totals(dsn) == {
        "": (sent, sum(expected)),
        "count": sent,
        "sum": sum(expected),
    }


def stored_totals(dsn):
    """The count and sum of the load's readings in the database, and the sum of each reducer."""
    rows = query(
        dsn,
        "SELECT coalesce(substring(uri FROM '#(count|sum)'), ''), count(*), sum(value)"
        " FROM observations JOIN points USING (point_id) WHERE uri LIKE 'load/%' GROUP BY 1",
    )
    return {reducer: total if reducer else (count, total) for reducer, count, total in rows}


def _of_load(rows):
    return [row for row in rows if row["topic"].startswith("load/")]


def _totals(rows):
    rollups = [json.loads(row["agg"]) for row in _of_load(rows) if row["agg"]]
    return tuple(sum(each[name] for each in rollups) for name in ("count", "sum"))
