"""Runs in a pod: publishes numbered readings until /tmp/stop exists, then prints how many."""

import asyncio
import json
import os
from pathlib import Path

from headrace.bus.connect import open_bus
from headrace.messages.envelope import now_ms
from headrace.messages.message import Message
from headrace.runtime.publisher import Publisher
from headrace.tasks import background


async def main():
    bus = open_bus(os.environ["HEADRACE_BUS"], Path())
    publisher, count = Publisher(bus, "Load"), 0
    async with background(publisher.run()):
        while not Path("/tmp/stop").exists():
            for number in range(count, count + 20):
                payload = json.dumps({"body": {"samples": [{"value": number}]}}).encode()
                publisher.add_message(Message(f"load/{number % 20}", "default", now_ms(), payload))
            count += 20
            await asyncio.sleep(0.1)
        await publisher.emptied()
    await bus.aclose()
    print(count)


asyncio.run(main())
