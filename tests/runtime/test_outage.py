"""Kafka goes away under running workers, and comes back."""

import asyncio

from support.manifests import file_destination, resource, route
from support.plant import Plant, is_stretch_of, stored
from support.servers import Kafka
from support.site import parquet_rows
from support.waiting import until


async def test_status_names_the_outage_and_no_reading_is_lost_or_repeated(open_site, tmp_path):
    def oil():
        return stored(parquet_rows(tmp_path / "out"))["Oil"]

    with Kafka() as broker, Plant() as plant:
        nodes = [{"nodes": ["nsu=urn:plant;s=Oil"], "publishIntervalMs": 100}]
        opcua = {"endpoint": f"opc.tcp://127.0.0.1:{plant.port}", "subscriptions": nodes}
        layout = "partitions=2&aggregatorShards=1&destinationPartitions=1&sessionTimeout=4s"
        async with open_site(f"kafka://{broker.servers}?{layout}") as site:
            archive = file_destination("out", tmp_path / "out", rollEverySecs=1)
            await site.apply(resource("Source", "press", opcua=opcua), route("raw"), archive)
            for service in (["processor"], ["source", "press"], ["destination", "out"]):
                site.start("serve", *service)
            await until(oil, "the first file")

            broker.kill()

            async def all_say_so():
                return [each.reason for each in await site.store.all()] == ["BusUnavailable"] * 4

            await until(all_say_so)
            served_by_then = plant.served()["Oil"][-5:]
            await asyncio.to_thread(broker.start)
            await until(lambda: is_stretch_of(served_by_then, oil()), "the outage's readings")

        assert is_stretch_of(oil(), plant.served()["Oil"])
