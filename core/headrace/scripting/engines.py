"""The script languages. Each is loaded only when a Route uses it."""

from collections.abc import Callable
from typing import TypeAlias

from headrace.messages.values import Json
from headrace.resources.base import Mistake
from headrace.scripting.contract import Outcome

Compiled: TypeAlias = Callable[[dict[str, Json]], Outcome]
"""Evaluates a script with these bindings. Raises `Refused` if the script fails."""


def compile_script(engine: str, source: str, as_filter: bool) -> Compiled:
    """Runs nothing of the script. Raises a `Mistake` if it cannot be compiled."""
    if engine != "lua":
        raise _unavailable("this installation has no Rhai", "set scriptEngine: lua on the Route")
    try:
        from headrace.scripting.lua import LuaScript
    except ImportError:
        raise _unavailable("Lua is not installed", "install headrace[routes]") from None
    return LuaScript(source, as_filter)


def check_script(engine: str, source: str) -> None:
    # An unknown engine is reported at its own field.
    if engine in ("rhai", "lua"):
        compile_script(engine, source, as_filter=False)


def _unavailable(message: str, remedy: str) -> Mistake:
    return Mistake(message, remedy, reason="ScriptEngineMissing")
