"""From the ways that sheets number registers to the addresses that go on the wire."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from headrace_cli.sheets.choices import Numbering, TableName, Unclear
from headrace_cli.sheets.layout import plain

_TABLES = {
    "0": TableName.COIL,
    "1": TableName.DISCRETE,
    "3": TableName.INPUT,
    "4": TableName.HOLDING,
}
_GROUPED = re.compile(r"[1-9][0-9]{0,2}[.,' ][0-9]{3}")
_PARTS = re.compile(r"(.+?)(?:[.,:]([0-9]{1,2})| ?(?:[-–~]|\.\.+|to) ?(.+))?")
_MARKED_HEX = re.compile(r"(?:0x|\$|16#|&h)([0-9a-f]{1,8})|([0-9a-f]{1,8}) ?h")
_BARE = re.compile("[0-9a-f]{1,8}")
_WITH_TABLE = re.compile("([0134])x ?([0-9]{1,5})")
_MODICON = re.compile("([0134])([0-9]{4,5})")


class Place(NamedTuple):
    table: TableName | None
    address: int
    bit: int | None
    length: int | None
    """Where the sheet gives a range."""


def parts_of(cell: str) -> tuple[str, str | None, str | None]:
    """The number, any bit, and any end of a range."""
    text = cell.lower().removeprefix("'")
    if _GROUPED.fullmatch(text):
        return re.sub("[^0-9]", "", text), None, None
    found = _PARTS.fullmatch(text)
    return (found[1], found[2], found[3]) if found else (text, None, None)


def is_address(cell: str) -> bool:
    number = parts_of(cell)[0]
    return any(each.fullmatch(number) for each in (_MARKED_HEX, _BARE, _WITH_TABLE))


def numbering_of(heading: str, cells: Sequence[tuple[str, TableName | None]]) -> Numbering | None:
    """By the whole column, given with each row's table. None where it could be from 0 or 1."""
    words = plain(heading)
    numbers = [(parts_of(cell)[0], table) for cell, table in cells if is_address(cell)]
    bare = [(number, table) for number, table in numbers if _BARE.fullmatch(number)]
    if any(re.fullmatch("[134]x ?[0-9]+", number) for number, _ in numbers):
        return Numbering.MODICON
    if "hex" in words or not bare or not all(number.isdigit() for number, _ in bare):
        return Numbering.HEX
    if "0based" in words or "offset" in words or "pdu" in words or "protocol" in words:
        return Numbering.FROM_0
    if long := [each for each in bare if _MODICON.fullmatch(each[0])]:
        # A spreadsheet drops the zeros before a coil's number.
        odd = [each for each in bare if not _fits_modicon(*each)]
        if not odd:
            return Numbering.MODICON
        if any(number[0] in "34" for number, _ in long):
            raise Unclear(
                f"{heading} has numbers in the style of 40001, but {odd[0][0]} does not fit that",
                "correct it, or give --addresses 40001, from-0 or from-1",
            )
    if padded := next((n for n, _ in bare if re.fullmatch("0[0-9]{3}", n) and int(n) > 9), None):
        raise Unclear(
            f"{padded} may be hexadecimal or not", "give --addresses hex, from-0 or from-1"
        )
    if "1based" in words:
        return Numbering.FROM_1
    return Numbering.FROM_0 if any(int(number) == 0 for number, _ in bare) else None


def place_of(cell: str, numbering: Numbering, table: TableName | None) -> Place:
    number, bit, end = parts_of(cell)
    named, address = _located(number, numbering, table)
    if named and table and named != table:
        raise Unclear(
            f"{cell} is in the {named} table, and the row says {table}", "correct one of them"
        )
    length = _located(end, numbering, table)[1] - address + 1 if end else None
    if length is not None and length < 1:
        raise Unclear(f"{cell} ends before it starts", "write both ends in full")
    return Place(named or table, address, int(bit) if bit else None, length)


def _fits_modicon(number: str, table: TableName | None) -> bool:
    if found := _MODICON.fullmatch(number):
        return int(found[2]) > 0 and table in (None, _TABLES[found[1]])
    return table == TableName.COIL and int(number) > 0


def _located(
    text: str, numbering: Numbering, table: TableName | None
) -> tuple[TableName | None, int]:
    named, first = None, int(numbering in (Numbering.FROM_1, Numbering.MODICON))
    marked = _MARKED_HEX.fullmatch(text)
    if numbering == Numbering.MODICON:
        if found := _WITH_TABLE.fullmatch(text) or _MODICON.fullmatch(text):
            named, number = _TABLES[found[1]], int(found[2])
        elif table == TableName.COIL and re.fullmatch("[0-9]{1,4}", text):
            number = int(text)
        else:
            raise Unclear(f"{text!r} is not in the style of 40001", "write it as the others are")
    elif marked:
        number = int(marked[1] or marked[2], 16)
    elif _BARE.fullmatch(text) and (text.isdigit() or numbering == Numbering.HEX):
        number = int(text, 16 if numbering == Numbering.HEX else 10)
    else:
        raise Unclear(f"{text!r} is no address", "write one such as 40001, 17 or 0x0011")
    if not 0 <= number - first <= 0xFFFF:
        raise Unclear(f"{text} is outside the table, counted as {numbering}", "check --addresses")
    return named, number - first
