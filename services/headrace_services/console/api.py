"""The console's routes. Every answer is JSON, and every failure is `{"error": cause}`."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, TypeVar

import msgspec
from fastapi import APIRouter, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException as AnyHttpError

from headrace.bus import streams
from headrace.bus.protocol import Bus, BusError
from headrace.messages.limits import MIB
from headrace.messages.message import MAX_TIME_MS
from headrace.planning.conditions import bus_activity, conditions
from headrace.planning.plan import Plan
from headrace.replay.dead_letters import Selection, list_letters, resend_letters
from headrace.replay.errors import CannotReplay
from headrace.replay.history import History
from headrace.replay.route import Replay
from headrace.reports.store import ReportStore, StoreError
from headrace.resources.problems import Problem
from headrace_services.console.guard import denial
from headrace_services.console.replays import Replays

T = TypeVar("T")
TimeMs = Annotated[int, msgspec.Meta(ge=0, le=MAX_TIME_MS)]

_MAX_BODY_BYTES = 10 * MIB
_STATUSES = {CannotReplay: 409, BusError: 503, StoreError: 503}


class ReplayRequest(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    route: str
    from_ms: TimeMs | None = None
    to_ms: TimeMs | None = None
    destination: str | None = None


class Console:
    def __init__(
        self, bus: Bus, reports: ReportStore, problems: Callable[[], Sequence[Problem]] = tuple
    ) -> None:
        """`problems` gives the edits that planning has refused, where this process knows them."""
        self._bus, self._reports, self._problems = bus, reports, problems
        self._replays, self._resending = Replays(), asyncio.Lock()

    def app(self, token: str | None) -> FastAPI:
        api = APIRouter(prefix="/api")
        api.get("/status")(self._status)
        api.get("/dead-letters")(self._dead_letters)
        api.post("/dead-letters/replay")(self._resend)
        api.post("/replays")(self._start_replay)
        api.get("/replays/{replay_id}")(self._replay)
        api.delete("/replays/{replay_id}")(self._cancel_replay)
        app = FastAPI(openapi_url=None)
        app.include_router(api)
        for kind in (*_STATUSES, AnyHttpError, RequestValidationError):
            app.add_exception_handler(kind, _explain)

        @app.middleware("http")
        async def guard(request: Request, go_on: Callable[[Request], Awaitable[T]]) -> Response | T:
            if request.scope["path"] == "/healthz":
                return _json({"ok": True})
            if denied := denial(request.headers, token):
                return _json({"error": denied.cause}, denied.status)
            return await go_on(request)

        return app

    async def aclose(self) -> None:
        await self._replays.aclose()

    async def _status(self) -> Response:
        reports = await self._reports.all()
        resources = [
            {
                "kind": each.kind,
                "name": each.name,
                "conditions": [condition._asdict() for condition in each.conditions],
                "runsOn": each.runs_on,
                "lag": each.lag,
                "activity": each.activity,
            }
            for each in conditions(await self._plan(), reports, self._problems())
        ]
        return _json({"resources": resources, "bus": bus_activity(reports)})

    async def _dead_letters(
        self,
        ids: Annotated[list[int] | None, Query(alias="id", max_length=100)] = None,
        refused_by: Annotated[str | None, Query(alias="refusedBy")] = None,
        reason: str | None = None,
        limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
        replayed: bool = False,
    ) -> Response:
        selection = Selection(frozenset(ids or ()), refused_by, reason)
        return _json(await list_letters(self._bus, selection, limit, replayed))

    async def _resend(self, request: Request) -> Response:
        selection = await _body(request, Selection)
        async with self._resending:
            return _json(await resend_letters(self._bus, await self._plan(), selection))

    async def _start_replay(self, request: Request) -> Response:
        wanted = await _body(request, ReplayRequest)
        history, span = await History.of(self._bus), (wanted.from_ms, wanted.to_ms)
        replay = Replay(history, await self._plan(), wanted.route, span, wanted.destination)
        return _json(self._replays.start(replay), 202)

    async def _replay(self, replay_id: str) -> Response:
        if replay_id not in self._replays.known:
            raise HTTPException(404, "this console knows no such replay; it may have restarted")
        return _json(self._replays.known[replay_id])

    async def _cancel_replay(self, replay_id: str) -> Response:
        await self._replays.cancel(replay_id)
        return await self._replay(replay_id)

    async def _plan(self) -> Plan:
        stored = await streams.snapshot(self._bus, streams.PLAN)
        return Plan.from_bytes(stored[max(stored, key=int)]) if stored else Plan()


def _json(value: object, status: int = 200) -> Response:
    headers = {"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}
    return Response(msgspec.json.encode(value), status, headers, "application/json")


async def _body(request: Request, shape: type[T]) -> T:
    # A form cannot send this type, and a script on another site must first ask for leave.
    if request.headers.get("content-type", "").partition(";")[0].strip() != "application/json":
        raise HTTPException(415, "send the body as application/json")
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise HTTPException(413, "the body is over the limit of 10 MiB")
    try:
        return msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, ValueError) as error:
        raise HTTPException(400, f"the body is not valid: {error}") from None


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, AnyHttpError):
        return _json({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        causes = [f"{each['loc'][1]}: {each['msg']}" for each in error.errors()]
        return _json({"error": "; ".join(causes)}, 400)
    status = next(status for kind, status in _STATUSES.items() if isinstance(error, kind))
    return _json({"error": str(error)}, status)
