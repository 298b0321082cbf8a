"""Servers built on other libraries than the adapters are: node-opcua and libmodbus."""

import ctypes.util
import json
import os
import sys
from pathlib import Path

from support.certificates import application
from support.servers import TOOLS, Server, tool

HERE = Path(__file__).parent
PASSWORD = "Sésame-1234"


class NodeOpcUa(Server):
    """It trusts `client` and `user`, and no other certificate."""

    def __init__(self, tags=None):
        super().__init__()
        self.endpoint = f"opc.tcp://127.0.0.1:{self.port}"
        self.first_namespaces, self._tags = [], tags
        self.own = application("urn:test:server").saved(self.folder / "server")
        self.client = application("urn:test:client").saved(self.folder / "client")
        self.user = application("urn:test:user").saved(self.folder / "user")
        for store, trusted in (("pki", self.client), ("users", self.user)):
            (certificates := self.folder / store / "trusted" / "certs").mkdir(parents=True)
            (certificates / "trusted.pem").write_text(trusted.pem)

    def command(self):
        settings = {
            "port": self.port,
            "folder": str(self.folder),
            "firstNamespaces": self.first_namespaces,
            "password": PASSWORD,
            "tags": self._tags,
        }
        return [tool("node"), HERE / "node_opcua.js", json.dumps(settings)]

    def launch(self):
        modules = str(TOOLS / "node-opcua" / "node_modules")
        super().launch(env=os.environ | {"NODE_PATH": modules, "HOME": str(self.folder)})


def libmodbus_path():
    unpacked = next((TOOLS / "libmodbus").rglob("libmodbus.so.5"), None)
    return str(unpacked) if unpacked else ctypes.util.find_library("modbus")


class Libmodbus(Server):
    """On its TCP port, or as unit 7 on a serial line. See libmodbus_device.py for its tables."""

    def __init__(self, serial_port=None):
        super().__init__()
        self._place = serial_port or str(self.port)

    def command(self):
        return [sys.executable, "-I", HERE / "libmodbus_device.py", libmodbus_path(), self._place]

    def is_ready(self):
        return "ready" in (self.folder / "log").read_text()

    def start(self):
        (self.folder / "log").write_text("")
        return super().start()
