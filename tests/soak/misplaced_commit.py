"""`headrace`, with a bug: the position is committed one transaction before its outputs."""

from headrace.runtime import committing
from headrace_cli.app import main

_held = []
_output_records = committing._output_records


def _one_commit_late(results):
    earlier, _held[:] = list(_held), _output_records(results)
    return earlier


committing._output_records = _one_commit_late
main()
