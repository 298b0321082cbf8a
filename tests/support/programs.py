"""Programs that a machine may lack. A test that needs one is skipped there, but not in CI."""

import os
import shutil

import pytest

from support.servers import TOOLS


def program(name):
    found = shutil.which(name) or shutil.which(name, path=TOOLS / "bin")
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on PATH")
    return found
