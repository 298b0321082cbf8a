"""A Feed that records, and a way to run an adapter against it."""

import asyncio
import json
import secrets
from collections import defaultdict
from contextlib import asynccontextmanager

from support.waiting import until


class RecordingFeed:
    def __init__(self):
        self.installation, self.source, self.tenant = secrets.token_hex(8), "source", "default"
        self.declared = []
        self.retired = []
        self.plain = []
        self.refused = []
        self.confirmed = {}
        self.messages = []
        self.signals = {}
        self.samples = defaultdict(list)
        self.link = []
        self.failures = {}
        self.losses = []
        self.limits = {}
        self.notes = {}
        self.complete_until = 0
        self.accepting = asyncio.Event()
        self.accepting.set()
        self.storing = asyncio.Event()
        self.storing.set()
        self.task = None

    def declare(self, signals):
        self.declared += signals

    def retire(self, signal):
        self.retired.append(signal)

    async def publish(self, signal, samples):
        await self.accepting.wait()
        self.offer(signal, samples)

    def offer(self, signal, samples):
        self.messages.append((signal.name, [sample.value for sample in samples]))
        self.signals[signal.name] = signal
        self.samples[signal.name] += samples

    def offer_values(self, values, server_time=None):
        for value in values:
            self.offer(value.signal, [value.as_sample(server_time)])

    async def pace(self):
        await asyncio.sleep(0)

    def heard(self, signal, fault=None):
        self.confirmed[signal.name] = fault

    async def publish_message(self, topic, payload, *, tenant=None):
        await self.accepting.wait()
        self.plain.append((topic, tenant, json.loads(payload)))

    async def publish_messages(self, payloads, convert):
        await self.accepting.wait()
        # A feed may take fewer than it is given.
        for signal, payload in (taken := payloads[:7]):
            self.plain.append((signal.id, None, json.loads(convert(payload))))
            self.heard(signal)
        return len(taken)

    async def refuse(self, topic, payload, refusal):
        self.refused.append((topic, payload, str(refusal)))

    async def durable(self):
        await self.storing.wait()

    def connected(self, detail):
        self.link.append(("up", detail))

    def disconnected(self, cause):
        self.link.append(("down", cause))

    def resumed(self):
        pass

    def session_lost(self, cause):
        pass

    def caught_up(self, until):
        self.complete_until = until

    def limited(self, part, limit):
        if limit is None:
            self.limits.pop(part, None)
        else:
            self.limits[part] = limit

    def recall(self, key):
        return self.notes.get(key)

    def remember(self, key, value):
        self.notes[key] = value

    def failing(self, part, cause):
        if cause is None:
            self.failures.pop(part, None)
        else:
            self.failures[part] = cause

    def lost(self, count, cause):
        self.losses.append((count, cause))

    @property
    def is_up(self):
        return bool(self.link) and self.link[-1][0] == "up"

    def values(self, name):
        return [sample.value for sample in self.samples.get(name, ())]

    def latest(self):
        return {name: samples[-1].value for name, samples in self.samples.items()}

    async def until(self, probe, what=""):
        """Fails at once, with the adapter's error, if the adapter ends first."""

        def check():
            if self.task and self.task.done():
                self.task.result()
            return probe()

        return await until(check, what)

    async def until_latest(self, **expected):
        await self.until(lambda: all(self.values(k)[-1:] == [v] for k, v in expected.items()))

    async def error(self):
        await until(self.task.done, "the adapter to give up")
        return self.task.exception()


@asynccontextmanager
async def running(adapter, feed=None):
    feed = feed or RecordingFeed()
    feed.task = asyncio.create_task(adapter.run(feed))
    try:
        yield feed
    finally:
        feed.task.cancel()
        await asyncio.wait([feed.task])
