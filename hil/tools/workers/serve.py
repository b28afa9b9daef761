"""A worker process. It answers calls, one after another, and ends when its input does."""

import faulthandler
import gc
import importlib
import json
import os
import signal
import sys
import threading
import time
import traceback
from typing import Any

from hil.errors import HilError, InputError, describe
from hil.processes import to_parent
from hil.scenario import packages
from hil.tools.workers.calls import PATIENCE_S, caller


def answer(function: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Make a call, and give the fields of its `Reply`."""
    module, _, name = function.partition(":")
    try:
        value = getattr(importlib.import_module(module), name)(**arguments)
        json.dumps(value)
    except InputError as error:
        return {"status": "refused", "error": str(error)}
    except Exception as error:
        detail = "" if isinstance(error, HilError) else traceback.format_exc()
        return {"status": "failed", "error": describe(error), "detail": detail}
    return {"status": "done", "value": value}


def main(preloaded: list[str]) -> None:
    parent, turn, armed_until_s = to_parent(), threading.RLock(), 0.0

    def send(message: dict[str, Any]) -> None:
        nonlocal armed_until_s
        with turn:
            parent.send(message)
        wait_s = max(message.get("alive", 0.0), PATIENCE_S)
        if "alive" in message and time.monotonic() + wait_s > armed_until_s:
            # A hang in native code is deaf to signals, and would outlast a killed parent.
            armed_until_s = time.monotonic() + 2 * wait_s
            faulthandler.dump_traceback_later(3 * wait_s, exit=True)

    def end_with_parent() -> None:
        parent.ended.wait()
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    faulthandler.enable()
    threading.Thread(target=end_with_parent, daemon=True).start()
    caller.send = send
    packages.prefer_ours()
    for module in preloaded:
        importlib.import_module(module)
    while True:
        call = parent.receive()
        caller.alive()
        send({"reply": answer(**call)})
        faulthandler.cancel_dump_traceback_later()
        armed_until_s = 0.0
        # A run leaves few objects in cycles, but large ones, which Python would let pile up.
        gc.collect()
        if not gc.get_freeze_count():
            gc.freeze()  # what the first call imported stays, and need not be searched again


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (KeyboardInterrupt, EOFError):
        os._exit(128 + signal.SIGTERM)
