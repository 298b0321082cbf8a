"""Mistakes in an adapter's block are refused with a remedy."""

import pytest
from pydantic import ValidationError

from headrace.resources.modbus import Modbus
from headrace.resources.opcua import OpcUa

OPCUA = {"endpoint": "opc.tcp://plc", "subscriptions": [{"nodes": ["i=1"]}]}
SIGNAL = {"name": "A", "table": "holding", "address": 0}


def mistake_in(model, settings):
    with pytest.raises(ValidationError) as caught:
        model.model_validate(settings)
    [error] = caught.value.errors()
    mistake = error["ctx"]["error"]
    return f"{mistake}: {mistake.remedy}"


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"id": "data"}, "taken for the topic's class"),
        ({"id": "a/b"}, "one topic level"),
        ({"endpoint": "http://plc"}, "opc.tcp://plc:4840"),
        ({"endpoint": "opc.tcp://plc:99999"}, "opc.tcp://plc:4840"),
        ({"endpoint": "opc.tcp://me:hush@plc"}, "move them to `user`"),
        ({"user": {"username": "me"}}, "password, passwordFrom"),
        ({"subscriptions": [{}]}, "add nodes or include"),
        ({"subscriptions": [{"nodes": ["Oil"]}]}, "nsu=urn:plant;s=Oil"),
        ({"subscriptions": [{"nodes": ["ns=2;i=Oil"]}]}, "whole number"),
        ({"subscriptions": [{"include": [{"match": "*"}]}]}, "regular expression"),
        ({"subscriptions": [{"nodes": ["i=1"], "deadband": {"value": 1}}]}, "add type"),
    ],
)
def test_opcua_mistakes(keys, expected):
    message = mistake_in(OpcUa, OPCUA | keys)
    assert expected in message
    assert "hush" not in message


@pytest.mark.parametrize(
    ("signals", "expected"),
    [
        ([{"table": "coil", "type": "int16"}], "holds bits"),
        ([{"type": "string"}], "add count"),
        ([{"count": 2}], "remove count"),
        ([{"bit": 3}], "add type: bool"),
        ([{"type": "bool", "scale": 2}], "cannot be scaled"),
        ([{"type": "int32", "address": 65535}], "past address 65535"),
        ([{}, {"address": 1}], "two signals are named 'A'"),
    ],
)
def test_modbus_mistakes(signals, expected):
    groups = [{"signals": [SIGNAL | keys for keys in signals]}]
    assert expected in mistake_in(Modbus, {"host": "plc", "pollGroups": groups})


def test_a_port_in_the_host_is_refused():
    settings = {"host": "plc:502", "pollGroups": [{"signals": [SIGNAL]}]}
    assert "under `port`" in mistake_in(Modbus, settings)
