"""A device on libmodbus: `libmodbus_device.py LIBRARY (TCP_PORT | SERIAL_PORT)`.

Each table has 200 addresses. Every third coil and every second discrete input is on. An input
register holds its address. The holding registers are laid out below.
"""

import struct
import sys
from ctypes import CDLL, POINTER, Structure, byref, c_char, c_int, c_uint8, c_uint16, c_void_p

HOLDING = b"".join(
    [
        struct.pack(">f", 230.5),  # 0
        bytes.fromhex("8000 4366 6643 0080 0080 6643"),  # 2, 4, 6: the same as CDAB, BADC, DCBA
        struct.pack(">hQd", -215, 2**64 - 1, -0.125),  # 8, 9, 13
        "Zähler\0".encode(),  # 17
        struct.pack(">H", 0b1000),  # 21
    ]
)


class Tables(Structure):
    _fields_ = (
        ("sizes", c_int * 8),
        ("coils", POINTER(c_uint8)),
        ("discrete", POINTER(c_uint8)),
        ("input", POINTER(c_uint16)),
        ("holding", POINTER(c_uint16)),
    )


def serve(library, place):
    library.modbus_new_tcp.restype = library.modbus_new_rtu.restype = c_void_p
    library.modbus_mapping_new.restype = POINTER(Tables)
    mapping = library.modbus_mapping_new(200, 200, 200, 200)
    tables = mapping.contents
    for address in range(200):
        tables.coils[address], tables.discrete[address] = address % 3 == 0, address % 2 == 0
        tables.input[address] = address
    for address, (register,) in enumerate(struct.iter_unpack(">H", HOLDING)):
        tables.holding[address] = register
    if is_tcp := place.isdigit():
        context = c_void_p(library.modbus_new_tcp(b"127.0.0.1", int(place)))
        listener = c_int(library.modbus_tcp_listen(context, 4))
    else:
        context = c_void_p(library.modbus_new_rtu(place.encode(), 115200, c_char(b"N"), 8, 1))
        library.modbus_set_slave(context, 7)
        assert library.modbus_connect(context) == 0
    print("ready", flush=True)
    request = (c_uint8 * 260)()
    while True:
        if is_tcp:
            library.modbus_close(context)
            library.modbus_tcp_accept(context, byref(listener))
        while (length := library.modbus_receive(context, request)) >= 0:
            if length:
                library.modbus_reply(context, request, length, mapping)


if __name__ == "__main__":
    serve(CDLL(sys.argv[1]), sys.argv[2])
