"""How commands speak: results on standard output, everything else on standard error."""

import logging
import sys
from collections.abc import Iterable

import msgspec

from headrace.resources.problems import Problem


class Failure(Exception):
    """Ends the command with status 1 and this message."""


def print_json(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(value) + b"\n")


def print_indented(value: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


def body_text(message: msgspec.Raw) -> str:
    """An envelope's body, or the whole of a bare message, as it was written."""
    try:
        members = msgspec.json.decode(message, type=dict[str, msgspec.Raw])
    except msgspec.DecodeError:
        members = {}
    return bytes(members.get("body", message)).decode()


def print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        print(problem, file=sys.stderr)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def start_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    for ours in ("headrace", "headrace_services", "headrace_operator"):
        logging.getLogger(ours).setLevel(logging.INFO)
    # It logs each retry, many times a second. The bus reports the outcome once.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
