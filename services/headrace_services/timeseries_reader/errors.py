"""How a request fails."""

from pydantic import BaseModel, ConfigDict


class Rejected(Exception):
    def __init__(self, status: int, error: str, **more: object) -> None:
        super().__init__(error)
        self.status, self.body = status, {"error": error, **more}


class Error(BaseModel):
    model_config = ConfigDict(extra="allow")

    error: str


def storable(text: str, what: str) -> str:
    """No row holds a text that PostgreSQL cannot be asked about."""
    if "\0" in text or text.encode(errors="ignore").decode() != text:
        raise Rejected(400, f"{what} holds a character that no stored text can have")
    return text
