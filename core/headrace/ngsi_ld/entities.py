"""Reads entities in whichever form a broker gives them: normalized, concise or key-values."""

import re
from collections.abc import Iterator
from typing import TypeAlias

from headrace.messages.values import Json, member

Entity: TypeAlias = dict[str, Json]

WEATHER_OBSERVED, MUNICIPALITY_CODE = "WeatherObserved", "municipalityCode"
DESCRIPTIVE = frozenset(
    {
        *("id", "type", "@context", "location", "name", "description", "address", "source"),
        *("provider", "dateCreated", "dateModified", "dateObserved", "observedAt", "refDevice"),
        *("refAgriParcel", "refWeatherStation", MUNICIPALITY_CODE),
    }
)
"""Members that are neither stored as measurements nor offered as series."""


def short_name(name: str) -> str:
    """Under another context, a broker gives whole IRIs."""
    return re.split("[/#]", name)[-1]


def last_segment(entity_id: str) -> str:
    return entity_id.rpartition(":")[2]


def type_of(entity: Entity) -> str:
    """The first, where there are several. Empty where there is none."""
    found = entity.get("type")
    found = found[0] if type(found) is list and found else found
    return short_name(found) if type(found) is str else ""


def attributes(entity: Entity) -> Iterator[tuple[str, Json]]:
    """Each member by its short name. Of several instances, the default one."""
    for name, found in entity.items():
        if type(found) is list and found and all(type(each) is dict for each in found):
            found = next((each for each in found if "datasetId" not in each), found[0])
        yield short_name(name), found


def value_of(entity: Entity, name: str) -> Json:
    """A Property's value or a Relationship's object."""
    found = dict(attributes(entity)).get(name)
    return found.get("value", found.get("object", found)) if type(found) is dict else found


def text_of(entity: Json, name: str) -> str:
    """Trimmed. Empty where it is missing or no string."""
    found = value_of(entity, name) if type(entity) is dict else None
    return found.strip() if type(found) is str else ""


def is_property(attribute: Json) -> bool:
    return type(attribute) is dict and member(attribute, "type") in ("Property", None)


def as_property(value: Json, **more: Json) -> Json:
    return {"type": "Property", "value": value} | {k: v for k, v in more.items() if v}
