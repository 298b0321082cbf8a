"""`make demo`: runs the factory example against the simulated plant, then reads its files."""

import select
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.dataset
from rich import box
from rich.console import Console
from rich.table import Table

from headrace_cli.output import counted
from headrace_services.console.address import listen, url_of

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".headrace" / "demo"
EXAMPLE = ROOT / "examples" / "factory"
PATIENCE_SECONDS, VIEWING_SECONDS = 90, 60
HEADRACE = [sys.executable, "-m", "headrace_cli"]


def summarise(folder: Path) -> Table:
    files = pyarrow.dataset.dataset(folder)
    if not files.files:
        sys.exit(f"No Parquet was written to {folder}")
    rows = files.to_table().sort_by("time").to_pylist()
    print(f"{folder.relative_to(ROOT)}: {len(rows)} rows in {counted(len(files.files), 'file')}")
    table = Table("DEVICE", "SIGNAL", "ROWS", "LATEST", box=box.SIMPLE_HEAD)
    by_signal: dict[tuple[str, str], list[object]] = {}
    for row in rows:
        columns = ("valueDouble", "valueLong", "valueBool", "valueString")
        value = next((row[name] for name in columns if row[name] is not None), "no number")
        by_signal.setdefault((row["device"], row["signalName"]), []).append(value)
    for (device, signal), values in sorted(by_signal.items()):
        latest = round(values[-1], 2) if isinstance(values[-1], float) else values[-1]
        table.add_row(device, signal, str(len(values)), str(latest))
    return table


def devices_in(folder: Path) -> set[str]:
    files = [str(file) for file in folder.glob("*.parquet")]
    return set(pyarrow.dataset.dataset(files).to_table()["device"].to_pylist()) if files else set()


def run_until_both_devices_are_rolled_up() -> None:
    with listen("127.0.0.1:0") as probe:
        url = url_of(probe)
    print(f"headrace run examples/factory\n\nThe console page is at {url}")
    is_watched = sys.stdin.isatty() and sys.stdout.isatty()
    print("The demo runs for a minute. Enter ends it sooner.\n" if is_watched else "", flush=True)
    command = [*HEADRACE, "run", str(EXAMPLE), "--listen", url.removeprefix("http://")]
    deadline = time.monotonic() + PATIENCE_SECONDS
    with subprocess.Popen(command, cwd=FOLDER) as run:
        while run.poll() is None and time.monotonic() < deadline:
            if len(devices_in(FOLDER / "archive" / "rollups")) == 2:
                break
            time.sleep(0.5)
        if is_watched and run.poll() is None and select.select([0], [], [], VIEWING_SECONDS)[0]:
            sys.stdin.readline()
        run.terminate()
    if run.returncode:
        sys.exit(run.returncode)


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    print("Starting the simulated plant...", flush=True)
    with subprocess.Popen([*HEADRACE, "simulate"], stdout=subprocess.PIPE, text=True) as plant:
        try:
            assert plant.stdout
            if not plant.stdout.readline():
                sys.exit("The simulated plant did not start.")
            run_until_both_devices_are_rolled_up()
        finally:
            plant.terminate()
    for name in ("readings", "rollups"):
        Console().print(summarise(FOLDER / "archive" / name))


if __name__ == "__main__":
    main()
