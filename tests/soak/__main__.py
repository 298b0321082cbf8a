"""Sends numbered readings through a seeded schedule of faults, then accounts for each."""

import argparse
import asyncio
import logging
import sys

from soak.faults import schedule
from soak.run import CAN_MOUNT, Run

RECOVERY_SECONDS = 30
# About what a fault and its recovery take.
_SECONDS_PER_FAULT = 10


def passes(bus, options):
    on_kafka = bus == "kafka"
    faults = schedule(options.seed, options.faults, on_kafka=on_kafka, can_mount=CAN_MOUNT)
    per_second = max(100, options.readings // (_SECONDS_PER_FAULT * max(1, options.faults)))
    running = Run(on_kafka=on_kafka).go(faults, options.readings, per_second, options.seed)
    verdict = asyncio.run(running)
    slow = [
        f"flow took {seconds:.0f} s to come back after {name}"
        for name, seconds in verdict.recoveries
        if seconds > RECOVERY_SECONDS
    ]
    slowest = max((seconds for _, seconds in verdict.recoveries), default=0)
    print(f"{bus}: {verdict.readings:,} readings, {len(faults)} faults")
    print(f"the slowest recovery took {slowest:.1f} s; dead letters: {dict(verdict.dead_letters)}")
    print("\n".join(verdict.faults + slow) or "every reading is accounted for")
    return not verdict.faults and not slow


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bus", choices=["kafka", "sqlite"], help="both by default")
    parser.add_argument("--readings", type=int, default=1_000_000)
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    if not CAN_MOUNT:
        print("no disk will be filled: mounting a small one needs root")
    outcomes = [
        passes(bus, options) for bus in ([options.bus] if options.bus else ["kafka", "sqlite"])
    ]
    sys.exit(not all(outcomes))


main()
