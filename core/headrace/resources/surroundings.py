"""What validating one resource needs to know of the others.

These checks run inside the models, so that one mistake never hides the next.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from pydantic import ValidationInfo


@dataclass(frozen=True)
class Surroundings:
    destinations: Collection[str] | None
    """None where any name will do, as when Routes are tried offline."""
    check_script: Callable[[str], None]
    """Raises a `Mistake` if this Route's engine cannot compile the source."""

    @staticmethod
    def of(info: ValidationInfo) -> "Surroundings | None":
        """None when a stored plan is read: what it holds was accepted already."""
        return info.context if isinstance(info.context, Surroundings) else None
