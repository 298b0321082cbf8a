"""DDS participants on loopback, without multicast: Cyclone DDS in this process, and Fast DDS."""

import asyncio
import ctypes
import random
import socket
import subprocess
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct, types
from cyclonedds.internal import load_cyclonedds
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

from support.programs import program
from support.waiting import PORTS

FAST_DDS_IDL = (Path(__file__).with_name("fastdds") / "types.idl").read_text()
RELIABLE = Policy.Reliability.Reliable(60 * 10**9)
_FIRST_PORT, _DOMAIN_PORTS = 7400, 250
_NEVER = ctypes.c_int64(2**63 - 1)
_LOOPBACK_ONLY = """
<General>
  <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
  <AllowMulticast>false</AllowMulticast>
</General>
<Discovery>
  <ParticipantIndex>auto</ParticipantIndex><SPDPInterval>1s</SPDPInterval>
  <Peers><Peer Address="127.0.0.1" PruneDelay="inf"/></Peers>
</Discovery>
"""
_claims = []


def free_domain():
    """Choose a domain that no other test uses, and whose discovery reaches no test's server."""
    while True:
        domain = random.randrange(1, (PORTS.start - _FIRST_PORT) // _DOMAIN_PORTS)
        claim = socket.socket(socket.AF_UNIX)
        with suppress(OSError):
            claim.bind(f"\0headrace-dds-{domain}")
            _claims.append(claim)
            while len(_claims) > 3:
                _claims.pop(0).close()
            return domain
        claim.close()


def access(domain):
    return {"domain": domain, "peers": ["127.0.0.1"]}


@dataclass
class Count(IdlStruct):
    value: types.int32


class Cyclone:
    """A participant whose types are described to others through XTypes."""

    def __init__(self, domain):
        self._domain = Domain(domain, _LOOPBACK_ONLY)
        self.participant = DomainParticipant(domain)

    def writer(self, topic, sample_class, *policies):
        qos = Qos(*policies, base=Qos(RELIABLE, Policy.History.KeepAll))
        return DataWriter(self.participant, Topic(self.participant, topic, sample_class), qos)

    def reader(self, topic, sample_class, *policies):
        qos = Qos(*policies, base=Qos(RELIABLE, Policy.History.KeepAll))
        return DataReader(self.participant, Topic(self.participant, topic, sample_class), qos)

    def freeze(self, is_frozen=True):
        """Drop every packet, both ways."""
        load_cyclonedds().dds_domain_set_deafmute(self._domain._ref, is_frozen, is_frozen, _NEVER)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._domain.__del__()


class FastDds:
    """The program in `fastdds/peer.cpp`."""

    def __init__(self, process):
        self.process = process

    def do(self, *commands):
        self.process.stdin.write("".join(f"{command}\n" for command in commands).encode())

    async def lines(self, count):
        return [(await self.process.stdout.readline()).decode().strip() for _ in range(count)]


@asynccontextmanager
async def fast_dds(domain):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    process = await asyncio.create_subprocess_exec(program("fastdds-peer"), str(domain), **pipes)
    try:
        yield FastDds(process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
