"""`hemosim submit`: the driver as a SLURM job, which hands over to another before its time is up."""

import shlex

from hemosim.errors import InputError
from hemosim.io.atomic import write_text
from workflows.clusters import slurm
from workflows.clusters.driver_job import _script_path, driver_script
from workflows.folder import Folder
from workflows.settings.commands import ClusterCommandSettings
from workflows.settings.groups import SlurmSettings


def main(settings: ClusterCommandSettings, arguments: list[str], dry_run: bool) -> None:
    cluster, folder = settings.cluster, Folder(settings.out)
    if not isinstance(cluster, SlurmSettings):
        raise InputError(f"cluster: submit needs cluster=slurm, not {cluster.kind}")
    script = driver_script(cluster, arguments, folder)
    if dry_run:
        print(f"# The driver\n{script}")
        for gpu in {False, cluster.gpu_partition is not None}:
            worker = slurm.worker_script(
                cluster, "tls://DRIVER:PORT", "hemosim-1", folder.private / "tls-RANDOM", gpu
            )
            print(f"# Each {'GPU' if gpu else 'CPU'} worker\n{worker}")
        return
    with folder.driven(settings.confidential):
        (folder.private / "logs").mkdir(exist_ok=True)
        write_text(_script_path(folder), script)
    number = slurm.call(
        "sbatch", "--parsable", slurm.log_option(folder, "driver"), str(_script_path(folder))
    )
    print(f"Submitted job {number.strip()}. Logs: {folder.private / 'logs'}")
    print(f"Follow it with: hemosim status {shlex.quote(f'out={folder.path}')}")
