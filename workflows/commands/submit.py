"""`hemosim submit`: the driver as a SLURM job, which hands over to another before its time is up."""

import shlex
from contextlib import suppress

from hemosim.errors import HemosimError, InputError
from hemosim.io.atomic import write_text
from workflows.clusters import succession
from workflows.clusters.driver_job import driver_script, script_path
from workflows.clusters.slurm_commands import SlurmRefusal
from workflows.clusters.slurm_queue import Queue
from workflows.clusters.worker_job import worker_script
from workflows.folder import Folder
from workflows.settings.commands import ClusterCommandSettings
from workflows.settings.groups import SlurmSettings


def _print_scripts(driver: str, cluster: SlurmSettings, folder: Folder) -> None:
    print(f"# The driver\n{driver}")
    print(f"# Each CPU worker\n{worker_script(cluster, 'worker', folder)}")
    if cluster.gpu_partition:
        print(f"# Each GPU worker\n{worker_script(cluster, 'gpu', folder)}")


def _prepare(script: str, folder: Folder) -> Queue:
    queue = Queue(folder)
    if queued := queue.jobs("driver"):
        raise HemosimError(
            f"out: job {queued[0].number} is already submitted for {folder.path}; scancel it first"
        )
    folder.logs.mkdir(exist_ok=True)
    write_text(script_path(folder), script)
    return queue


def _check_can_start(queue: Queue) -> None:
    """SLURM accepts many a job that it will never run. `status` looks again later."""
    with suppress(SlurmRefusal):
        if hopeless := [job for job in queue.jobs("driver") if job.can_never_start]:
            queue.cancel(hopeless)
            raise HemosimError(f"cluster: the driver's {hopeless[0].hopeless_message}")


def main(settings: ClusterCommandSettings, arguments: list[str], dry_run: bool) -> None:
    """`arguments` are the command line that the job is to run."""
    cluster = settings.cluster
    if not isinstance(cluster, SlurmSettings):
        raise InputError(f"cluster: submit needs cluster=slurm, not {cluster.kind}")
    folder = Folder(settings.out)
    script = driver_script(cluster, arguments, folder)
    if dry_run:
        return _print_scripts(script, cluster, folder)
    with folder.driven(settings.confidential):
        queue = _prepare(script, folder)
    job = succession.submit_first(queue)
    _check_can_start(queue)
    where = f" on {job.cluster}" if job.cluster else ""
    print(f"Submitted job {job.number}{where}. Logs: {folder.logs}")
    print(f"Follow it with: hemosim status {shlex.quote(f'out={folder.path}')}")
