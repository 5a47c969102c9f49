"""A stand-in for sbatch, squeue and scancel, for sites that the local SLURM cannot be. No job runs."""

from dataclasses import dataclass, field
from itertools import count

from workflows.clusters.slurm_commands import SlurmRefusal

# SLURM 22.05's own words.
TIMED_OUT = "sbatch: error: Batch job submission failed: Socket timed out on send/recv operation"
OVER_LIMIT = (
    "sbatch: error: QOSMaxSubmitJobPerUserLimit\nsbatch: error: Batch job submission failed: Job "
    "violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)
HOME = "home"


@dataclass
class FakeJob:
    name: str
    cluster: str
    options: dict
    state: str = "PENDING"


@dataclass
class FakeSlurm:
    """`faults` are those of the next calls of a command: before it acts, after, or none."""

    reason: str = "Priority"
    submit_limit: int = 1000
    faults: dict = field(default_factory=dict)
    jobs: dict = field(default_factory=dict)
    submitted: list = field(default_factory=list)
    numbers: count = field(default_factory=lambda: count(101))

    def __call__(self, program, *arguments, script=""):
        fault = self.faults[program].pop(0) if self.faults.get(program) else None
        if fault == "before":
            raise SlurmRefusal(TIMED_OUT)
        words = " ".join(arguments).replace("-M ", "--clusters=").split()
        options = dict(word.split("=", 1) for word in words if word[:2] == "--" and "=" in word)
        answer = getattr(self, program)(options, arguments)
        if fault == "after":
            raise SlurmRefusal(TIMED_OUT)
        return answer

    def sbatch(self, options, _):
        if len(self.jobs) >= self.submit_limit:
            raise SlurmRefusal(OVER_LIMIT)
        number = next(self.numbers)
        cluster = options.get("--clusters", HOME).split(",")[-1]
        self.jobs[number] = FakeJob(options["--job-name"], cluster, options)
        self.submitted.append(self.jobs[number])
        return f"{number};{cluster}\n" if "--clusters" in options else f"{number}\n"

    def squeue(self, options, _):
        cluster = options.get("--clusters", HOME)
        heading = [f"CLUSTER: {cluster}"] if "--clusters" in options else []
        rows = [
            f"{number}|{job.state}|{job.name}|{self.reason if job.state == 'PENDING' else 'None'}"
            for number, job in self.jobs.items()
            if job.cluster == cluster
        ]
        return "\n".join([*heading, "7|RUNNING|another | job|None", *rows, ""])

    def scancel(self, options, arguments):
        for number in map(int, filter(str.isdecimal, arguments)):
            assert self.jobs.pop(number).cluster == options.get("--clusters", HOME)
        return ""
