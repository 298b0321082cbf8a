"""What Sources and Destinations share: each runs as a workload of its own."""

from typing import ClassVar

from headrace.resources.base import Model


class ConnectorSpec(Model):
    blocks: ClassVar[tuple[str, ...]]
    """The fields that each choose a connector. Their names are entry points."""

    @property
    def connector(self) -> str:
        return self.chosen(self.blocks)[0]

    @property
    def settings(self) -> Model:
        settings: Model = getattr(self, self.connector)
        return settings
