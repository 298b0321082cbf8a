"""`script`, as a transform or as a filter."""

from headrace.engine.results import Count
from headrace.engine.stages.base import Stage, StageContext
from headrace.messages.decoding import decode
from headrace.messages.message import Message
from headrace.messages.refusal import Refused
from headrace.resources.script import Script
from headrace.scripting.contract import Call, Program


class ScriptStage(Stage):
    blocks = True

    def __init__(self, settings: Script, context: StageContext, as_filter: bool = False) -> None:
        super().__init__(context)
        constants = {
            "thingName": context.identity.device,
            "componentName": context.identity.component_name,
            "componentFullName": context.identity.component_full_name,
            "routeId": context.route,
        }
        self._program = Program(context.script_engine, settings.source or "", as_filter, constants)

    def process(self, batch: list[Message], now: int) -> list[Message]:
        if not batch:
            return batch
        calls = [Call(message.topic, message.recv_ms, message.payload) for message in batch]
        out = []
        for message, outcome in zip(
            batch, self.context.scripts.run(self._program, calls), strict=True
        ):
            try:
                if outcome.failure:
                    raise Refused(outcome.detail, outcome.failure)
                if not outcome.keep:
                    self.count(Count.FILTERED)
                elif outcome.body is None:
                    out.append(message)
                else:
                    out.append(message.with_body(decode(outcome.body)))
            except Refused as refusal:
                self.refuse(message, refusal)
        return out
