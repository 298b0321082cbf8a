"""A short fault run, and proof that its checker can fail. `make soak` is the long one."""

from collections import Counter

import pytest

from soak import checker
from soak.faults import schedule
from soak.run import CAN_MOUNT, Run


@pytest.mark.timeout(420)
async def test_nothing_is_lost_through_one_fault_of_each_kind():
    faults = schedule(1, 8 + CAN_MOUNT, on_kafka=True, can_mount=CAN_MOUNT)
    verdict = await Run(on_kafka=True).go(faults, 5000, per_second=200)
    assert verdict.faults == []
    assert len(set(verdict.recoveries)) == len(faults) and verdict.readings >= 5000


async def test_the_checker_finds_a_commit_that_comes_before_its_outputs():
    async def kill_the_processor(run, _):
        run.workers.running["processor"].pop().kill()
        run.workers.start("processor")

    run = Run(on_kafka=False, program="soak.misplaced_commit")
    faults = "\n".join((await run.go([kill_the_processor], 0, per_second=200)).faults)
    assert "lost from the files" in faults and "lost from the database" in faults


def faultless():
    """A hundred readings, all in one window."""
    numbers = range(100)
    return checker.Found(
        in_files=Counter(numbers),
        in_database=Counter(numbers),
        fanned_in=Counter(each for each in numbers if each % 50 < 10),
        rollups=[(n, 0, 2000, 2, 2 * n + 50, n, n + 50) for n in range(50)],
        sums_in_database=[(n, 0, 2 * n + 50) for n in range(50)],
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda found: found.in_files.update([7]), "1 twice in the files"),
        (lambda found: found.in_database.update([100]), "1 invented in the database"),
        (lambda found: found.fanned_in.pop(3), "1 lost from the fan-in"),
        (lambda found: found.rollups.append(found.rollups[0]), "1 windows are not exact"),
        (lambda found: found.sums_in_database.pop(), "1 lost from the database's rollups"),
        (lambda found: found.dead_letters.append(("Route/windows", "Late", 3)), "not exact"),
        (lambda found: found.dead_letters.append(("Route/raw", "Late", 3)), "1 dead letters"),
    ],
)
def test_the_checker_names_each_kind_of_fault(spoil, words):
    found = faultless()
    assert checker.faults(found, 100, lambda number: number) == []
    spoil(found)
    (fault,) = checker.faults(found, 100, lambda number: number)
    assert words in fault
