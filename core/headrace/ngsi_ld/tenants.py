"""Tenants as a broker names them, and the secret that each one's notifications carry."""

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from headrace.errors import SetupError

TENANT_HEADER, SECRET_HEADER = "NGSILD-Tenant", "Headrace-Secret"
KEY_VARIABLE = "HEADRACE_NOTIFY_KEY"
_SHORTEST_KEY = 16


def canonical(tenant: str) -> str:
    """Brokers lower the case, so that is how notifications name a tenant."""
    # `lower` would turn the Kelvin sign into k, and so one tenant into another.
    return tenant.encode().lower().decode()


def default_tenant() -> str:
    return canonical(os.environ.get("DEFAULT_TENANT", "").strip() or "platform")


class Secrets:
    """Derived from one key, so that no list of tenants has to reach the telemetry-worker."""

    def __init__(self, state: Path) -> None:
        """Without the variable, the processes that share a state folder share a key in it."""
        key = os.environ.get(KEY_VARIABLE, "").strip() or _stored_key(state / "notify.key")
        if len(key) < _SHORTEST_KEY:
            raise SetupError(f"{KEY_VARIABLE} needs at least {_SHORTEST_KEY} characters")
        self._key = key.encode()

    def of(self, tenant: str) -> str:
        return hmac.digest(self._key, tenant.encode(), "sha256").hex()

    def fits(self, tenant: str, offered: str) -> bool:
        return hmac.compare_digest(self.of(tenant).encode(), offered.encode())


def _stored_key(path: Path) -> str:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # Linked into place whole, as another process may be doing the same.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as fresh:
            print(secrets.token_hex(32), file=fresh, flush=True)
            os.fsync(fresh.fileno())
            with suppress(FileExistsError):
                os.link(fresh.name, path)
    return path.read_text().strip()
