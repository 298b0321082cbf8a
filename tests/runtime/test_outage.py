"""Kafka goes away under running workers, and comes back."""

import asyncio
import json

from headrace.messages.envelope import parse_time
from support.manifests import file_destination, resource, route
from support.servers import Kafka
from support.site import parquet_rows
from support.waiting import free_port, until


async def test_status_names_the_outage_and_no_reading_is_lost_or_repeated(open_site, tmp_path):
    opcua_port = free_port()
    nodes = [{"nodes": ["nsu=urn:plant;s=Oil"], "publishIntervalMs": 100}]
    opcua = {"endpoint": f"opc.tcp://127.0.0.1:{opcua_port}", "subscriptions": nodes}
    with Kafka() as broker:
        address = f"kafka://{broker.servers}?partitions=2&aggregatorShards=1&sessionTimeout=4s"
        async with open_site(address) as site:
            site.start(
                "simulate",
                "--opcua-port",
                opcua_port,
                "--modbus-port",
                free_port(),
                "--journal",
                "served",
            )
            archive = file_destination("out", tmp_path / "out", rollEverySecs=1)
            await site.apply(resource("Source", "press", opcua=opcua), route("raw"), archive)
            for service in (["processor"], ["source", "press"], ["destination", "out"]):
                site.start("serve", *service)
            await until(lambda: parquet_rows(tmp_path / "out"), "the first file")

            broker.kill()

            async def all_say_so():
                reports = await site.store.all()
                return len(reports) == 5 and {each.reason for each in reports} == {"BusUnavailable"}

            await until(all_say_so)
            served_meanwhile = (tmp_path / "served").read_text().count('"Oil"')
            await asyncio.to_thread(broker.start)
            last = served(tmp_path)[served_meanwhile - 1]
            await until(lambda: last in stored(tmp_path), "the readings of the outage")

    rows, journal = stored(tmp_path), served(tmp_path)
    start = journal.index(rows[0])
    assert rows == journal[start : start + len(rows)]


def served(folder):
    lines = map(json.loads, (folder / "served").read_text().splitlines())
    return [
        (parse_time(each["sourceTs"]), each["value"]) for each in lines if each["signal"] == "Oil"
    ]


def stored(folder):
    return sorted((row["time"], row["valueDouble"]) for row in parquet_rows(folder / "out"))
