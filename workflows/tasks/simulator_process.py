"""The process in which a user's function runs; isolation.py starts it, and is the other end.

It reads a Function with its RunFolders, if any, and answers with its checksum. Then it reads lists of
(inputs, seed), and answers with each run's outcome as soon as that is known, so that a crash is put
down to the right run. For a function that takes a batch, each item of a list has many runs, and so
has its answer. An answer that is a HemosimError ends the exchange.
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
from typing import BinaryIO, NoReturn

from hemosim.errors import HemosimError
from uq.simulators.function import Function, LoadedFunction, Unusable
from workflows.tasks.run_folders import RunFolders

ORPHAN_CHECK_SECONDS = 1.0  # chosen: soon enough, at no cost to the run


def _abandon(folders: RunFolders | None) -> NoReturn:
    """Nobody is left to tidy up after this process, or to end the programs that it started."""
    if folders:
        folders.close(keep=False)
    if os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGKILL)
    os._exit(1)


def _end_with(parent: int, folders: RunFolders | None) -> None:
    """A long run must not outlive a worker that was killed."""
    while os.getppid() == parent:
        time.sleep(ORPHAN_CHECK_SECONDS)
    _abandon(folders)


def _runner(loaded: LoadedFunction) -> Callable[..., object]:
    if not loaded.function.batch:
        return loaded.run
    from uq.simulators.batch import run_batch  # with NumPy, which another function may not need

    return partial(run_batch, loaded)


def _answer(
    channel: socket.socket, requests: BinaryIO, function: Function, folders: RunFolders | None
) -> None:
    loaded = LoadedFunction(function)
    run = _runner(loaded)
    channel.sendall(pickle.dumps(loaded.checksum))
    home = Path.cwd()
    while True:  # until the other end hangs up, which raises EOFError
        for inputs, seed in pickle.load(requests):
            os.chdir(folders.begin(seed) if folders else home)  # wherever the last run went
            outcome = run(inputs, seed)
            if folders:
                folders.end(keep=isinstance(outcome, Unusable) and outcome.failed)
            with suppress(AttributeError, OSError, ValueError):  # the function may have closed it
                sys.stdout.flush()  # or the next crash takes what this run printed with it
            channel.sendall(pickle.dumps(outcome))


def serve(descriptor: int) -> None:
    del sys.argv[1:]  # ours, and nothing that the user's code should parse
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it without a traceback
    parent = os.getppid()
    with socket.socket(fileno=descriptor) as channel, suppress(EOFError, ConnectionError):
        channel.set_inheritable(False)  # a program that the function starts must not hold it
        requests = channel.makefile("rb")
        function, folders = pickle.load(requests)
        threading.Thread(target=_end_with, args=[parent, folders], daemon=True).start()
        try:
            _answer(channel, requests, function, folders)
        except HemosimError as error:
            channel.sendall(pickle.dumps(error))
        finally:
            if folders:  # the other end may have been killed
                folders.close(keep=False)
