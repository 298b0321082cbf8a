"""`make demo`: runs the factory example against the simulated plant, then reads its files."""

import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.dataset
from rich import box
from rich.console import Console
from rich.table import Table

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / ".headrace" / "demo"
HEADRACE = [sys.executable, "-m", "headrace_cli"]


def summarise(folder: Path) -> Table:
    files = pyarrow.dataset.dataset(folder)
    if not files.files:
        sys.exit(f"No Parquet was written to {folder}")
    rows = files.to_table().sort_by("time").to_pylist()
    title = f"{folder.relative_to(ROOT)}: {len(rows)} rows in {len(files.files)} files"
    table = Table("DEVICE", "SIGNAL", "ROWS", "LATEST", title=title, box=box.SIMPLE_HEAD)
    by_signal: dict[tuple[str, str], list[object]] = {}
    for row in rows:
        columns = ("valueDouble", "valueLong", "valueBool", "valueString")
        value = next((row[name] for name in columns if row[name] is not None), "no number")
        by_signal.setdefault((row["device"], row["signalName"]), []).append(value)
    for (device, signal), values in sorted(by_signal.items()):
        latest = round(values[-1], 2) if isinstance(values[-1], float) else values[-1]
        table.add_row(device, signal, str(len(values)), str(latest))
    return table


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    print("Starting the simulated plant...", flush=True)
    with subprocess.Popen([*HEADRACE, "simulate"], stdout=subprocess.PIPE, text=True) as plant:
        try:
            assert plant.stdout
            if not plant.stdout.readline():
                sys.exit("The simulated plant did not start.")
            print("headrace run examples/factory --for 12s\n", flush=True)
            run = [*HEADRACE, "run", str(ROOT / "examples" / "factory"), "--for", "12s"]
            if status := subprocess.run(run, cwd=FOLDER, check=False).returncode:
                sys.exit(status)
        finally:
            plant.terminate()
    for name in ("readings", "rollups"):
        Console().print(summarise(FOLDER / "archive" / name))


if __name__ == "__main__":
    main()
