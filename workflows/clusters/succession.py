"""Submitting a driver's job: the first, or the successor of one that is out of time.

A driver's script runs this file, with `out` and the number of hand-overs, once its driver has stopped.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from hemosim.errors import HemosimError
from workflows.clusters.driver_job import script_path
from workflows.clusters.slurm_commands import SlurmRefusal
from workflows.clusters.slurm_queue import DEFAULT_CLUSTER, WORKER_KINDS, Queue, QueuedJob
from workflows.folder import Folder

# Chosen, so that all tries fit between the warning and the time limit.
TRIES = 12
PAUSE_SECONDS = 5.0
TRIES_BEFORE_YIELDING = 2  # cancelled jobs count against a limit until they have left their nodes


def _submit(queue: Queue, options: list[str], handovers: int) -> QueuedJob:
    path = script_path(queue.folder)
    return queue.submit("driver", path.read_text("utf-8"), options, [str(path), str(handovers)])


def submit_first(queue: Queue) -> QueuedJob:
    tries_left = TRIES
    while True:
        tries_left -= 1
        try:
            queued = queue.jobs("driver")  # after a time-out, it may be there all the same
            return queued[0] if queued else _submit(queue, [], handovers=0)
        except SlurmRefusal as refusal:
            if not (refusal.is_timeout and tries_left):
                raise
        time.sleep(PAUSE_SECONDS)


def _make_room(queue: Queue, give_up_a_place: bool) -> None:
    """Workers that wait keep their place in the queue, unless the successor needs it."""
    workers = queue.jobs(*WORKER_KINDS)
    running = [job for job in workers if not job.waits]
    waiting = [job for job in workers if job.waits]
    queue.cancel(running + waiting[-1:] if give_up_a_place else running)


def submit_successor(queue: Queue, predecessor: int, handovers: int) -> QueuedJob:
    options = [f"--dependency=afterany:{predecessor}"]
    if queue.clusters.get("driver", [DEFAULT_CLUSTER]) != [DEFAULT_CLUSTER]:
        options.append(f"--clusters={os.environ['SLURM_CLUSTER_NAME']}")  # as the dependency is
    refusals: list[SlurmRefusal] = []
    while len(refusals) < TRIES:
        try:
            if queued := [job for job in queue.jobs("driver") if job.number != predecessor]:
                return queued[0]
            at_limit = len(refusals) >= TRIES_BEFORE_YIELDING and not refusals[-1].is_timeout
            _make_room(queue, give_up_a_place=at_limit)
            return _submit(queue, options, handovers)
        except SlurmRefusal as refusal:
            print(refusal, file=sys.stderr, flush=True)
            refusals.append(refusal)
        time.sleep(PAUSE_SECONDS)
    with suppress(SlurmRefusal):  # they end by themselves when they find no driver
        queue.cancel(queue.jobs(*WORKER_KINDS))
    raise HemosimError("no successor could be submitted; submit the same command again to resume")


def main(out: str, handovers: str) -> None:
    try:
        queue = Queue(Folder(Path(out)))
        job = submit_successor(queue, int(os.environ["SLURM_JOB_ID"]), int(handovers))
    except HemosimError as error:
        sys.exit(f"hemosim: {error}")
    print(f"Handed over to job {job.number}")


if __name__ == "__main__":
    main(*sys.argv[1:])
