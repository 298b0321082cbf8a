"""The last release's chart is upgraded as its manual says, while its pods are under load."""

import os
from contextlib import ExitStack, contextmanager

import pytest

from support import upgrade
from support.kubernetes import CHART, call, eventually
from support.servers import ROOT

NODE = os.environ.get("HEADRACE_TEST_NODE")
UNUSED = {name: {"enabled": False} for name in ("console", "telemetryWorker", "timeseriesReader")}
pytestmark = pytest.mark.timeout(900)


@contextmanager
def cut_off(pod, port):
    """Refuse one pod's packets to a server. Its successor has another address."""
    rule = ["INPUT", "--source", pod["status"]["podIP"], "-p", "tcp", "--dport", port]
    rule += ["--jump", "REJECT", "--reject-with", "tcp-reset"]
    call("iptables", "--insert", *rule)
    try:
        yield
    finally:
        call("iptables", "--delete", *rule)


def ready_tags(release, component=None):
    return {
        pod["spec"]["containers"][0]["image"].rpartition(":")[2]
        for pod in release.pods(component).values()
        if any(each["ready"] for each in pod["status"].get("containerStatuses", ()))
    }


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def test_nothing_is_lost_doubled_or_renamed(new_release, servers, database, stack):
    def rows(name):
        return release.rows(name, upgrade.COLUMNS)

    def pod_of(name):
        (pod,) = (pod for key, pod in release.pods().items() if key.startswith(f"headrace-{name}-"))
        return pod

    broker, plant = map(stack.enter_context, (upgrade.Broker(NODE), upgrade.Plant(NODE)))
    dsn, kafka_port = database, servers[0]["kafka"]["bootstrapServers"].rpartition(":")[2]
    release = new_release(
        "plant",
        chart=upgrade.RELEASED / "source" / "charts" / "headrace",
        image={"tag": "released"},
        operator={"replicas": 1},
        processor={"replicas": 2},
        **UNUSED,
    )
    site = upgrade.manifests(broker, plant, dsn, storage={"size": "1Gi"})
    # The release closes a window whose adapter is cut off once the grace is over.
    release.apply(*site, *upgrade.windows("10m"))
    release.all_ready()
    assert release.pods_without_code_of(upgrade.RELEASED / "source") == []
    # Each new processor is ready for this long before an old one stops.
    release.patch("deployment/headrace-processor", {"minReadySeconds": 10})

    with upgrade.Load(broker) as load:
        eventually(lambda: upgrade.has_every_point(dsn), "the release to store every point")
        points, counts = upgrade.points(dsn), upgrade.row_counts(dsn)

        with (
            cut_off(pod_of("destination-database"), dsn.rpartition(":")[2].partition("/")[0]),
            cut_off(pod_of("source-load"), kafka_port),
        ):
            release.becomes("destination/database", "WriteFailed")
            release.becomes("source/load", "BusUnavailable")
            adapter = pod_of("source-load")["metadata"]["name"]
            load.pause_until(lambda: adapter not in release.pods())
            call("kubectl", "apply", "--server-side", "--force-conflicts", "-f", ROOT / "crds")
            release.helm("upgrade", "headrace", CHART, "--reuse-values", "--set", "image.tag=test")
            eventually(
                lambda: ready_tags(release, "processor") == {"released", "test"},
                "old and new processors side by side",
            )
            eventually(lambda: ready_tags(release) == {"test"}, "every pod to be replaced")
        sent = load.sent
        eventually(
            lambda: upgrade.has_readings(rows("files"), sent + 200), "the new pods to catch up"
        )

    eventually(lambda: upgrade.has_readings(rows("files"), load.sent), "the last readings")
    release.apply(*upgrade.windows("11m"))
    eventually(lambda: upgrade.has_folded(rows("files"), load.sent), "the short windows")
    eventually(lambda: upgrade.has_folded(rows("totals"), load.sent), "the long window")
    eventually(lambda: upgrade.stored_totals(dsn)["count"] >= load.sent, "the database")

    release.all_ready()
    assert release.pods_without_code_of(ROOT) == []
    upgrade.check_numbers(rows("files"), rows("totals"), dsn, load.sent)
    assert upgrade.points(dsn) == points
    assert upgrade.every_point_has_grown(dsn, counts)
