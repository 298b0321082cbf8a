import pytest

from headrace.reports import reporter
from headrace.runtime import destination, retry


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    """For the workers that run in the test's process."""
    monkeypatch.setattr(reporter, "INTERVAL_SECONDS", 0.05)
    monkeypatch.setattr(retry, "_LONGEST_DELAY_SECONDS", 0.5)
    monkeypatch.setattr(destination, "CHECK_SECONDS", 0.5)
