import os
import signal
import sys
import threading
import time

import pytest

from hil.benches import parent
from hil.engine.interrupts import Interrupted, Interrupts


@pytest.fixture
def not_under_nohup():
    """A test job that was started with `nohup` ignores SIGHUP, and so would its runs."""
    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    yield
    signal.signal(signal.SIGHUP, before)


def test_output_that_nobody_reads_does_not_hold_up_the_stop(monkeypatch, not_under_nohup):
    drained = threading.Event()

    class FullPipe:
        def write(self, text):
            drained.wait(10)

    monkeypatch.setattr(sys, "stderr", FullPipe())
    monkeypatch.setitem(parent._parents, os.getpid(), -1)
    with (
        pytest.raises(Interrupted),
        Interrupts() as interrupts,
        interrupts.allowed(),
        parent.ended_with_parent(),
    ):
        time.sleep(3)
    drained.set()
