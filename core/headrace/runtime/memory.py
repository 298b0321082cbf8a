"""Settings for a process that works through large batches."""

import gc
import sys

from headrace.messages.limits import MIB


def tune_for_batches() -> None:
    # A batch is thousands of small values with no cycles, which the collector would keep visiting.
    gc.set_threshold(100_000)
    # A thread that feeds the script process would wait 5 ms for its turn after each system call.
    sys.setswitchinterval(0.0005)
    # Once it has freed a block this large, glibc reuses its heap for each fetch's buffers. Until
    # then it gives them back to the kernel every time, and a tenth of the CPU goes to page faults.
    bytes(24 * MIB)
