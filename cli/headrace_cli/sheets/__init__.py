"""Reads the register sheets of Modbus devices, as vendors write and people save them."""
