"""The Subscription kind. A cluster stores and validates it; nothing acts on it yet."""

from typing import Annotated

from pydantic import Field

from headrace.resources.base import Duration, Model, Tenant, Text
from headrace.resources.references import ValueFrom

Url = Annotated[str, Field(pattern="^https?://[^/]+")]


class Broker(Model):
    endpoint: Url
    """The NGSI-LD broker's address, such as http://orion:1026."""
    context: Url | None = None
    """The JSON-LD context in which entity types are named."""
    headers_from: ValueFrom | None = None
    """More headers for each request, one `Name: value` on each line."""


class TenantDatabase(Model):
    dsn_from: ValueFrom
    """The PostgreSQL connection string of a database with a `tenants` table."""


class Tenants(Model):
    names: list[Tenant] = Field(default_factory=list)
    """Tenants by name."""
    database: TenantDatabase | None = None
    """More tenants, from a database."""


class SubscriptionSpec(Model):
    """A Subscription asks an NGSI-LD broker for its tenants' updates. Not acted on yet."""

    broker: Broker
    """The broker."""
    entity_types: Annotated[list[Text], Field(min_length=1)] | None = None
    """The types of entity to be told about."""
    tenants: Tenants | None = None
    """Whose entities to be told about."""
    check_every: Duration = "60s"
    """How often subscriptions are checked."""
    notify_endpoint: Url | None = None
    """Where the broker sends its notifications."""
