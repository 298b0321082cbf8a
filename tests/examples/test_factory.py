"""The factory example: from real OPC UA and Modbus servers to Parquet."""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from support.plant import Plant, is_stretch_of, stored, value_of
from support.programs import program
from support.servers import ROOT
from support.site import parquet_rows
from support.waiting import until

PRESS = {"Oil", "Pressure", "Ram", "Strokes", "Clamped", "Phase"}
METER = {"Voltage", "Current", "Power", "Frequency", "Energy", "HighLoad"}


@pytest.fixture(scope="module")
def plant():
    with Plant() as server:
        yield server


def assert_readings_were_served(rows, plant):
    values, served = stored(rows), plant.served()
    assert values.keys() == PRESS | METER
    for signal in PRESS:
        assert is_stretch_of(values[signal], served[signal]), signal
    # Polling may miss a value, but sees none that was not there, and none out of order.
    for signal in METER:
        remaining = iter(served[signal])
        assert all(value in remaining for value in values[signal]), signal


def assert_rollups_match(rollups, readings):
    windows = defaultdict(list)
    for row in sorted(readings, key=lambda row: row["offset"]):
        windows[row["topic"], row["tsMs"] // 5000 * 5000].append(value_of(row))
    found = {(row["topic"], json.loads(row["window"])["startMs"]): row for row in rollups}
    assert (len(found), found.keys()) == (len(rollups), windows.keys())
    for window, values in windows.items():
        numbers = [each for each in values if type(each) in (int, float, bool)]
        assert json.loads(found[window]["agg"]) == {
            "avg": pytest.approx(sum(numbers) / len(numbers)) if numbers else None,
            "min": min(numbers, default=None),
            "max": max(numbers, default=None),
            "count": len(values),
        }


async def test_separate_services_on_kafka_store_what_the_servers_served(
    open_site, kafka_address, redis, plant
):
    async with open_site(kafka_address, redis.url) as site:
        archive = site.folder / "archive"
        site.start("run", plant.copy_example(site.folder / "factory"), "--plan-only")
        site.start("serve", "processor")
        sources = [site.start("serve", "source", name) for name in ("press", "meter")]
        writers = [site.start("serve", "destination", name) for name in ("readings", "rollups")]
        await until(lambda: len(stored(parquet_rows(archive / "rollups"))["Oil"]) >= 2, "rollups")
        assert {each.ready.status for each in (await site.statuses()).values()} == {"True"}

        assert [await site.stop(source) for source in sources] == [0, 0]
        await site.reaches("processor", await site.flush())
        for name, writer in zip(("readings", "rollups"), writers, strict=True):
            await site.counts_up_to(f"Destination/{name}", "out", len(await site.delivered(name)))
            assert await site.stop(writer) == 0

        assert_readings_were_served(parquet_rows(archive / "readings"), plant)
        assert_rollups_match(parquet_rows(archive / "rollups"), parquet_rows(archive / "readings"))
        assert await site.dead_letters() == []


@pytest.mark.parametrize("how", ["wheel", "git"])
async def test_an_installed_copy_runs_the_example_outside_the_checkout(how, plant, tmp_path):
    def call(*command):
        subprocess.run(command, check=True, cwd=tmp_path)

    uv, python = Path(sys.executable).with_name("uv"), tmp_path / "venv" / "bin" / "python"
    if how == "git":
        program("git")
        source = f"git+{ROOT.as_uri()}"
    else:
        call(uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path, ROOT)
        source = next(tmp_path.glob("*.whl")).as_uri()
    call(uv, "venv", "--quiet", "--python", sys.executable, "venv")
    pins = ("--constraint", ROOT / "requirements.lock")
    call(uv, "pip", "install", "--quiet", "--python", python, *pins, f"headrace[all] @ {source}")

    command = [python.with_name("headrace"), "run", plant.copy_example(tmp_path / "factory")]
    with subprocess.Popen(command, cwd=tmp_path) as run:
        try:
            readings = tmp_path / "archive" / "readings"
            await until(lambda: len(stored(parquet_rows(readings))) == len(PRESS | METER))
        finally:
            run.terminate()
    assert run.returncode == 0
    assert_readings_were_served(parquet_rows(readings), plant)
