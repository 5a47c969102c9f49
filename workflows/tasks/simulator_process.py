"""The process in which a user's function runs; isolation.py starts it, and is the other end.

It reads a Function and answers with its checksum. Then it reads lists of (inputs, seed), and answers
with each run's outcome as soon as that is known, so that a crash is put down to the right run. For
a function that takes a batch, each item of a list has many runs, and so has its answer. An
answer that is a HemosimError ends the exchange.
"""

import os
import pickle
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from hemosim.errors import HemosimError
from uq.simulators.function import LoadedFunction

ORPHAN_CHECK_SECONDS = 1.0  # chosen: soon enough, at no cost to the run


def _end_with(parent: int) -> None:
    """A long run must not outlive a worker that was killed."""
    while os.getppid() == parent:
        time.sleep(ORPHAN_CHECK_SECONDS)
    os._exit(1)


def _runner(loaded: LoadedFunction) -> Callable[..., object]:
    if not loaded.function.batch:
        return loaded.run
    from uq.simulators.batch import run_batch  # with NumPy, which another function may not need

    return partial(run_batch, loaded)


def _answer(channel: socket.socket) -> None:
    requests = channel.makefile("rb")
    loaded = LoadedFunction(pickle.load(requests))
    channel.sendall(pickle.dumps(loaded.checksum))
    run = _runner(loaded)
    folder = Path.cwd()
    while True:  # until the other end hangs up, which raises EOFError
        for inputs, seed in pickle.load(requests):
            os.chdir(folder)  # wherever the last run went
            outcome = run(inputs, seed)
            with suppress(AttributeError, OSError, ValueError):  # the function may have closed it
                sys.stdout.flush()  # or the next crash takes what this run printed with it
            channel.sendall(pickle.dumps(outcome))


def serve(descriptor: int) -> None:
    del sys.argv[1:]  # ours, and nothing that the user's code should parse
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    threading.Thread(target=_end_with, args=[os.getppid()], daemon=True).start()
    with socket.socket(fileno=descriptor) as channel, suppress(EOFError, ConnectionError):
        channel.set_inheritable(False)  # a program that the function starts must not hold it
        try:
            _answer(channel)
        except HemosimError as error:
            channel.sendall(pickle.dumps(error))
