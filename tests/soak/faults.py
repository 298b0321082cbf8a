"""What befalls the installation. Each fault has ended when its function returns."""

import asyncio
import random
import signal
import subprocess
from contextlib import contextmanager, suppress

import redis

from soak.plant import WORKERS

SESSION_SECONDS = 4


async def kill_a_worker(run, dice):
    _kill(run, dice, dice.choice(WORKERS[:2]))


async def kill_a_writer(run, dice):
    _kill(run, dice, dice.choice(WORKERS[2:]))


async def freeze(run, dice):
    """A second replica takes over meanwhile, so the first thaws with shards that it has lost."""
    name = dice.choice(WORKERS)
    if len(run.workers.running[name]) < 2:
        run.workers.start(name)
    frozen = run.workers.running[name][0]
    frozen.send_signal(signal.SIGSTOP)
    await asyncio.sleep(SESSION_SECONDS + dice.uniform(2, 5))
    frozen.send_signal(signal.SIGCONT)


async def rescale(run, dice):
    doubled = [name for name in WORKERS if len(run.workers.running[name]) > 1]
    for name in doubled:
        await run.workers.stop(name)
    if not doubled:
        run.workers.start(dice.choice(WORKERS))


async def edit_routes(run, _):
    run.edits += 1
    await run.apply()


async def restart_kafka(run, dice):
    await _restart(run.kafka, dice)


async def restart_postgres(run, dice):
    await _restart(run.postgres, dice)


async def empty_redis(run, _):
    with redis.Redis.from_url(run.redis.url) as client:
        client.flushall()


async def fill_the_disk(run, dice):
    """It holds the files, and the embedded bus too."""
    filler = run.disk / "filler"
    with suppress(OSError), filler.open("wb", buffering=0) as file:
        while await asyncio.to_thread(file.write, bytes(2**24)):
            pass
    await asyncio.sleep(dice.uniform(2, 5))
    filler.unlink()


def schedule(seed, count, *, on_kafka, can_mount):
    """Every kind comes once before any comes again."""
    kinds = [kill_a_worker, kill_a_writer, freeze, rescale, edit_routes]
    kinds += [restart_postgres, empty_redis]
    kinds += [restart_kafka] * on_kafka + [fill_the_disk] * can_mount
    dice = random.Random(seed)
    return [each for _ in range(count) for each in dice.sample(kinds, len(kinds))][:count]


@contextmanager
def small_disk(folder, megabytes):
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "soak", folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def _kill(run, dice, name):
    workers = run.workers.running[name]
    workers.pop(dice.randrange(len(workers))).kill()
    run.workers.start(name)


async def _restart(server, dice):
    server.kill()
    await asyncio.sleep(dice.uniform(0, 3))
    await asyncio.to_thread(server.start)
