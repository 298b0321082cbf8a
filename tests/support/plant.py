"""The simulated plant on ports of its own, and the factory example pointed at it."""

import json
import shutil
import sys
from collections import defaultdict

from support.servers import ROOT, Server
from support.waiting import free_port


class Plant(Server):
    def __init__(self):
        super().__init__()
        self.modbus_port = free_port()

    def command(self):
        ports = ["--opcua-port", str(self.port), "--modbus-port", str(self.modbus_port)]
        return [
            sys.executable,
            "-m",
            "headrace_cli",
            "simulate",
            *ports,
            "--journal",
            self._journal,
        ]

    @property
    def _journal(self):
        return self.folder / "journal"

    def copy_example(self, folder):
        shutil.copytree(ROOT / "examples" / "factory", folder)
        sources = folder / "sources.yaml"
        text = sources.read_text().replace(":4840", f":{self.port}")
        sources.write_text(text.replace("5020", str(self.modbus_port)))
        return folder

    def served(self):
        """Each signal's values, in order."""
        values = defaultdict(list)
        for line in self._journal.read_text().split("\n")[:-1]:
            entry = json.loads(line)
            values[entry["signal"]].append(entry["value"])
        return values


def value_of(row):
    columns = ("valueDouble", "valueLong", "valueBool", "valueString")
    return next((row[name] for name in columns if row[name] is not None), None)


def stored(rows):
    """Each signal's values, in order."""
    values = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["offset"]):
        values[row["signalName"]].append(value_of(row))
    return values


def is_stretch_of(part, whole):
    return any(whole[start : start + len(part)] == part for start in range(len(whole)))
