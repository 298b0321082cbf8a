"""Which subscriptions a tenant should have, and what that means for those it has. No I/O."""

import hashlib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from headrace.messages.values import Json, as_text, member
from headrace.ngsi_ld.entities import short_name
from headrace.ngsi_ld.tenants import SECRET_HEADER
from headrace.resources.subscription import Broker, SubscriptionSpec

_STEM = "urn:ngsi-ld:Subscription:headrace"
_DESCRIPTION = "Telemetry Worker - "
_LEGACY_HOSTS, _LEGACY_PORT = ("telemetry-worker", "telemetry-worker-service"), 8080
# We set none of these, and each would hold updates back.
_NARROWING = ("watchedAttributes", "throttling", "q", "geoQ", "scopeQ", "timeInterval", "expiresAt")


def id_prefix(installation: str, name: str, broker: Broker) -> str:
    """With the address in it, leaving a broker's old address spares what its new one has made."""
    return f"{_STEM}:{name}:{_digest(installation, broker.endpoint)}:"


def resource_named_in(identifier: str) -> str:
    return identifier.removeprefix(f"{_STEM}:").partition(":")[0]


def wanted(prefix: str, spec: SubscriptionSpec, endpoint: str, secret: str) -> list[Json]:
    target = {
        "uri": endpoint,
        "accept": "application/json",
        "receiverInfo": [{"key": SECRET_HEADER, "value": secret}],
    }
    return [
        {
            # Under another context the same name is another type.
            "id": prefix
            + re.sub(r"[^A-Za-z0-9_]", "_", short_name(kind))
            + f"-{_digest(kind, spec.broker.context)}",
            "type": "Subscription",
            "description": f"{_DESCRIPTION}{short_name(kind)}",
            "entities": [{"type": kind}],
            "notification": {"format": "normalized", "endpoint": target},
        }
        for kind in spec.types
    ]


@dataclass
class Repairs:
    delete: list[str] = field(default_factory=list)
    create: list[Json] = field(default_factory=list)
    """One that has changed is deleted and created, as no PATCH removes a field."""
    reactivate: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    """Deleted last: they may be all that still delivers."""


def repairs(
    found: Sequence[Json], should_have: Sequence[Json], prefix: str, siblings: Collection[str]
) -> Repairs:
    """`siblings` are the id prefixes of the installation's Subscriptions."""
    by_id, todo = {each["id"]: each for each in found}, Repairs()
    for subscription in should_have:
        actual = by_id.pop(subscription["id"], None)
        if actual is None:
            todo.create.append(subscription)
        elif actual.get("status") == "expired" or _essence(actual) != _essence(subscription):
            todo.delete.append(subscription["id"])
            todo.create.append(subscription)
        elif actual.get("isActive") is False or actual.get("status") == "paused":
            todo.reactivate.append(subscription["id"])
    endpoint = _uri(should_have[0])
    for identifier, other in by_id.items():
        is_foreign = not identifier.startswith(tuple(siblings))
        if identifier.startswith(prefix) or (is_foreign and _is_superseded(other, endpoint)):
            todo.superseded.append(identifier)
    return todo


def _is_superseded(subscription: Json, endpoint: str) -> bool:
    if _uri(subscription) == endpoint:
        return as_text(subscription.get("description")).startswith(_DESCRIPTION)
    try:
        url = urlsplit(_uri(subscription))
        return (url.hostname or "").partition(".")[0] in _LEGACY_HOSTS and url.port == _LEGACY_PORT
    except ValueError:
        return False


def _uri(subscription: Json) -> str:
    return as_text(member(subscription, "notification", "endpoint", "uri"))


def _essence(subscription: Json) -> object:
    """Only what decides which updates reach us: listings add fields of their own."""
    notification = subscription.get("notification")
    return (
        [
            (short_name(as_text(member(each, "type"))), member(each, "id"), _pattern(each))
            for each in subscription.get("entities") or ()
        ],
        _uri(subscription),
        member(notification, "format") or "normalized",
        member(notification, "endpoint", "accept") or "application/json",
        member(notification, "endpoint", "receiverInfo"),
        member(notification, "attributes") or None,
        [subscription.get(name) or None for name in _NARROWING],
    )


def _pattern(selector: Json) -> Json:
    return member(selector, "idPattern") or ".*"


def _digest(*parts: str | None) -> str:
    return hashlib.sha256(as_text(list(parts)).encode()).hexdigest()[:8]
