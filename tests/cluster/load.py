"""Runs in a pod: publishes numbered readings until /tmp/stop exists, then prints how many."""

import asyncio
import json
import os
from pathlib import Path

from headrace.bus import streams
from headrace.bus.connect import open_bus
from headrace.bus.records import message_record
from headrace.messages.envelope import now_ms
from headrace.messages.message import Message


def reading(number):
    payload = json.dumps({"body": {"samples": [{"value": number}]}}).encode()
    message = Message(f"load/{number % 20}", "default", now_ms(), payload)
    return message_record(streams.BUS, message, "Load")


async def main():
    bus, count = open_bus(os.environ["HEADRACE_BUS"], Path()), 0
    while not Path("/tmp/stop").exists():
        await bus.publish([reading(number) for number in range(count, count + 20)])
        count += 20
        await asyncio.sleep(0.1)
    await bus.aclose()
    print(count)


asyncio.run(main())
