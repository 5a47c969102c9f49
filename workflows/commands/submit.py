"""`hemosim submit`: the driver as a SLURM job, which hands over to another before its time is up."""

import shlex

from hemosim.errors import InputError
from hemosim.io.atomic import write_text
from workflows.clusters import slurm_commands, worker_job
from workflows.clusters.driver_job import driver_script, script_path
from workflows.folder import Folder
from workflows.settings.commands import ClusterCommandSettings
from workflows.settings.groups import SlurmSettings


def _print_scripts(driver: str, cluster: SlurmSettings, folder: Folder) -> None:
    print(f"# The driver\n{driver}")
    credentials = folder.private / "tls-RANDOM"
    for gpu in (False, True) if cluster.gpu_partition else (False,):
        worker = worker_job.worker_script(
            cluster, "tls://DRIVER:PORT", "hemosim-1", credentials, gpu
        )
        print(f"# Each {'GPU' if gpu else 'CPU'} worker\n{worker}")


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
        folder.logs.mkdir(exist_ok=True)
        write_text(script_path(folder), script)
    log = slurm_commands.log_option(folder, "driver")
    number = slurm_commands.call("sbatch", "--parsable", log, str(script_path(folder))).strip()
    print(f"Submitted job {number}. Logs: {folder.logs}")
    print(f"Follow it with: hemosim status {shlex.quote(f'out={folder.path}')}")
