"""An input's selector."""

from headrace.engine.stages.base import StageContext, StatelessStage
from headrace.messages.message import Message


class SelectStage(StatelessStage):
    def __init__(self, text: str, context: StageContext) -> None:
        from headrace.selector.compiler import compile_selector

        super().__init__(context)
        self._selector = compile_selector(text)
        self.reads = self._selector.reads

    def apply(self, message: Message) -> Message | None:
        return message if self._selector.keeps(message) else None
