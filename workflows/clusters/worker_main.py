"""`dask worker`, as a worker's job runs it: with a log in which a traceback means a fault."""

import asyncio
import logging

from distributed.cli import dask_worker
from distributed.comm import CommClosedError

# What a heartbeat or a transfer meets, now and then, as this worker or another leaves.
PARTINGS = (CommClosedError, asyncio.CancelledError)


def in_one_line(record: logging.LogRecord) -> bool:
    """A filter that lets every record pass, and shortens those of a parting."""
    error = record.exc_info[1] if record.exc_info else None
    if isinstance(error, PARTINGS):
        record.msg = f"{record.getMessage()} ({error!r})"
        record.args = ()
        record.exc_info = None
    return True


if __name__ == "__main__":
    for handler in logging.getLogger("distributed").handlers:
        handler.addFilter(in_one_line)
    dask_worker.main()
