"""Two accounts share a bench. Each lock here is in a folder of the test's own, made like /tmp."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from hil.benches import lock
from hil.errors import BenchError

RUNNER, PERSON = 60001, 60002

# It tries the lock once for each line that it reads, and holds it until the next.
ACCOUNT = """
import contextlib, os, pathlib, random, sys
from hil.benches import lock
from hil.errors import BenchError

def protected_regular(event, details):
    "Do as Linux does with fs.protected_regular, which is on in most distributions."
    if event == "open" and details[2] & os.O_CREAT and os.path.isfile(details[0]):
        if os.stat(details[0]).st_uid != os.getuid():
            raise PermissionError(13, "Permission denied")

lock.FOLDER = pathlib.Path(sys.argv[1])
with lock.locked("/warm-up"):  # the other account may be unable to import anything
    pass
os.setgid(int(sys.argv[2]))
os.setuid(int(sys.argv[2]))
os.umask(0o077)
sys.addaudithook(protected_regular)
held = contextlib.ExitStack()
for line in sys.stdin:
    try:
        held.close() if line == "release\\n" else held.enter_context(lock.locked("/b", wait=False))
        print("done", flush=True)
    except BenchError as error:
        print(error, flush=True)
"""


@pytest.fixture
def folder(monkeypatch):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o1777)
        monkeypatch.setattr(lock, "FOLDER", Path(name))
        yield Path(name)


@contextlib.contextmanager
def account(folder, uid):
    def tell(order):
        print(order, file=process.stdin, flush=True)
        return process.stdout.readline().strip()

    command = [sys.executable, "-c", ACCOUNT, folder, str(uid)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, text=True, **pipes) as process:
        yield tell


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two other accounts")
def test_two_accounts_take_turns(folder):
    with account(folder, RUNNER) as runner, account(folder, PERSON) as person:
        for first, second in ((runner, person), (person, runner)):
            assert first("take") == "done"
            assert "another run is using" in second("take")
            assert first("release") == "done"


def test_a_lock_file_is_open_to_all_whatever_the_umask(folder):
    before = os.umask(0o077)
    try:
        with lock.locked("/b"):
            assert [file.stat().st_mode & 0o777 for file in folder.iterdir()] == [0o666]
    finally:
        os.umask(before)
    assert not list(folder.iterdir())


def test_a_waiter_does_not_settle_for_a_lock_file_that_was_deleted(folder, capsys):
    entered, leave = threading.Event(), threading.Event()

    def wait_and_hold():
        with lock.locked("/b"):
            entered.set()
            leave.wait(20)

    waiter = threading.Thread(target=wait_and_hold)
    with lock.locked("/b"):
        waiter.start()
        assert not entered.wait(0.2)
        next(folder.iterdir()).unlink()
    assert entered.wait(20)
    with pytest.raises(BenchError, match="another run"), lock.locked("/b", wait=False):
        pass
    leave.set()
    waiter.join()
