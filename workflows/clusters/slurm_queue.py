"""The SLURM jobs of one `out` folder: submitting, listing and cancelling them.

A job's name says whose it is. So the queue itself is the record, and a driver also finds the jobs of
the driver before it, and those for which sbatch's answer was lost.
"""

import hashlib
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Literal

from hemosim.errors import HemosimError
from hemosim.io.atomic import write_json
from hemosim.io.versioned import read_json
from workflows.clusters.slurm_commands import call
from workflows.folder import Folder

Kind = Literal["driver", "worker", "gpu"]
WORKER_KINDS: tuple[Kind, ...] = ("worker", "gpu")
KINDS: tuple[Kind, ...] = ("driver", *WORKER_KINDS)

FORMAT_VERSION = 1  # of the file that says on which clusters to look
DEFAULT_CLUSTER = ""
DIRECTIVE = "#SBATCH "
# Of SLURM's job reason codes, those that fault the job's own request, so that waiting cures nothing.
HOPELESS = re.compile(
    "PartitionTimeLimit|PartitionConfig|BadConstraints|MaxMemPerLimit|DependencyNeverSatisfied"
    r"|Invalid(Account|QOS)|(Account|QOS)NotAllowed|(QOS|Assoc)Max\w+Per(Job|Node)|QOSMin"
)
_CLUSTERS_OPTION = re.compile(r"(?:^| )(?:--clusters?[= ]|-M ?)(\S+)")


@dataclass(frozen=True)
class QueuedJob:
    """As squeue lists it. `reason` is why it waits."""

    cluster: str
    number: int
    name: str = field(compare=False)
    state: str = field(default="PENDING", compare=False)
    reason: str = field(default="None", compare=False)

    @property
    def waits(self) -> bool:
        return self.state == "PENDING"

    @property
    def can_never_start(self) -> bool:
        return self.waits and bool(HOPELESS.match(self.reason))

    @property
    def hopeless_message(self) -> str:
        return f"job {self.number} can never start ({self.reason}); change what it asks for"


def describe_waiting(jobs: Iterable[QueuedJob]) -> str:
    """Empty if none waits."""
    waiting = [job for job in jobs if job.waits]
    reasons = sorted({job.reason for job in waiting} - {"", "None"})
    why = f" ({', '.join(reasons)})" if reasons else ""
    return f"{len(waiting)} waiting in the queue{why}" if waiting else ""


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:8]


def _directives(script: str) -> list[str]:
    """As words of a command line. Like sbatch, this reads up to the first command."""
    header = takewhile(lambda line: line[:1] in ("", "#"), script.split("\n"))
    lines = [line.removeprefix(DIRECTIVE) for line in header if line.startswith(DIRECTIVE)]
    return [word for line in lines for word in shlex.split(line, comments=True)]


def _clusters_named(options: Sequence[str]) -> list[str]:
    """Where sbatch may send a job. With `all`, only its answer tells."""
    inherited = os.environ.get("SLURM_CLUSTERS") or os.environ.get("SBATCH_CLUSTERS")
    choices = [inherited or DEFAULT_CLUSTER, *_CLUSTERS_OPTION.findall(" ".join(options))]
    return [name for name in choices[-1].split(",") if name != "all"]


def _on(cluster: str) -> list[str]:
    return [f"--clusters={cluster}"] if cluster else []


class Queue:
    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self.tag = _digest(str(folder.path.resolve()))
        self.file = folder.private / "queue.json"
        # For each kind of job, where any was sent.
        self.clusters: dict[str, list[str]] = {}
        stored = read_json(self.file, FORMAT_VERSION) if self.file.exists() else {}
        if stored.get("tag") == self.tag:  # a folder that was copied or moved has no jobs
            self.clusters = stored["clusters"]

    @property
    def was_used(self) -> bool:
        return bool(self.clusters)

    def prefix(self, kind: Kind) -> str:
        return f"hemosim-{kind}-{self.tag}-"

    def name(self, kind: Kind, script: str) -> str:
        """Jobs of one name can stand in for each other."""
        return self.prefix(kind) + _digest(script)

    def submit(
        self, kind: Kind, script: str, options: Sequence[str] = (), arguments: Sequence[str] = ()
    ) -> QueuedJob:
        """`arguments` are a file that holds the script, and its own. Without, it is piped."""
        # SBATCH_ variables override a script's directives, but not a command line.
        options = [*_directives(script), *options]
        named = _clusters_named(options)
        # Beforehand, in case the answer is lost. An earlier answer knows the default cluster best.
        if kind not in self.clusters or named != [DEFAULT_CLUSTER]:
            self._look_on(kind, named)
        name = self.name(kind, script)
        logs = str(self.folder.logs).replace("%", "%%")  # or sbatch takes it for a pattern
        log_name = "driver" if kind == "driver" else "worker"
        ours = ["--parsable", f"--job-name={name}", f"--output={logs}/{log_name}-%j.log"]
        answer = call("sbatch", *options, *ours, *arguments, script=script)
        return self._submitted(kind, name, answer)

    def _submitted(self, kind: Kind, name: str, answer: str) -> QueuedJob:
        match = re.search(r"^(\d+)(?:;(\S+))?$", answer, re.MULTILINE)
        if not match:
            raise HemosimError(f"cluster: sbatch gave no job number, but {answer.strip()!r}")
        cluster = match[2] or DEFAULT_CLUSTER
        self._look_on(kind, [cluster])
        return QueuedJob(cluster, int(match[1]), name)

    def _look_on(self, kind: Kind, clusters: list[str]) -> None:
        known = self.clusters.get(kind, [])
        if clusters == [DEFAULT_CLUSTER]:
            wanted = clusters
        else:  # the default cluster may be one of these, whose jobs would then count twice
            wanted = sorted({*known, *clusters} - {DEFAULT_CLUSTER})
        if wanted != known:
            self.clusters[kind] = wanted
            content = {"format_version": FORMAT_VERSION, "tag": self.tag, "clusters": self.clusters}
            write_json(self.file, content)

    def jobs(self, *kinds: Kind) -> list[QueuedJob]:
        """Those that wait or run, oldest first."""
        prefixes: dict[str, tuple[str, ...]] = {}
        for kind in kinds:
            for cluster in self.clusters.get(kind, []):
                prefixes[cluster] = (*prefixes.get(cluster, ()), self.prefix(kind))
        jobs = [job for cluster in prefixes for job in _listed(cluster, prefixes[cluster])]
        return sorted(jobs, key=lambda job: job.number)

    def cancel(self, jobs: Sequence[QueuedJob]) -> None:
        for cluster in {job.cluster for job in jobs}:
            numbers = [str(job.number) for job in jobs if job.cluster == cluster]
            call("scancel", "--quiet", *_on(cluster), *numbers)


def _listed(cluster: str, prefixes: tuple[str, ...]) -> list[QueuedJob]:
    options = ["--all", "--noheader", f"--user={os.getuid()}", "--format=%A|%T|%j|%r"]
    listing = call("squeue", *options, *_on(cluster))
    # With --clusters, a line with the cluster's name may come first.
    rows = re.findall(r"^(\d+)\|(\w+)\|([^|\n]*)\|(.*)$", listing, re.MULTILINE)
    return [
        QueuedJob(cluster, int(number), name, state, reason)
        for number, state, name, reason in rows
        if name.startswith(prefixes) and state != "COMPLETING"
    ]
