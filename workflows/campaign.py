"""Filling a data set block by block, for any simulator, drawing again what it rejects."""

import time
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hemosim.errors import HemosimError
from hemosim.tables import write_table
from workflows import engine, store
from workflows.folder import Folder
from workflows.progress import Progress
from workflows.store import Arrays, Block, Plan, Store

REJECTED = "rejected.csv"
MAX_ATTEMPTS = 200
# A design is given up once this many runs have been rejected and under this share accepted.
HOPELESS_AFTER, HOPELESS_SHARE = 100, 0.1


class Simulator(Protocol):
    """A design and a model. A run depends on the plan, its sample number and its attempt alone."""

    @property
    def plan(self) -> Plan: ...

    @property
    def group(self) -> int:
        """So many samples in a row are accepted, or drawn again, together."""

    def attempt(self, samples: NDArray[Any], attempt: int) -> tuple[Arrays, dict[int, str]]:
        """The plan's variables, and why runs were rejected, by their place in `samples`."""


def describe(reasons: Counter[str]) -> str:
    return ", ".join(f"{count} {reason}" for reason, count in reasons.most_common()) or "none"


def simulate_samples(simulator: Simulator, numbers: range) -> Block:
    """One accepted run for each sample number."""
    samples, variables = np.asarray(numbers), simulator.plan.variables
    arrays = {name: np.empty((len(samples), *v.shape), v.dtype) for name, v in variables.items()}
    rejected: list[dict[str, Any]] = []
    left = np.arange(len(samples))
    for attempt in range(MAX_ATTEMPTS):
        new, reasons = simulator.attempt(samples[left], attempt)
        for name, values in new.items():
            arrays[name][left] = values
        rejected += [
            {"sample": int(samples[left[i]]), "attempt": attempt, "reason": reason}
            | {name: new[name][i].tolist() for name in ("seed", "inputs") if name in new}
            for i, reason in reasons.items()
        ]
        left = left[np.isin(left // simulator.group, left[list(reasons)] // simulator.group)]
        if len(left) == 0:
            return Block(arrays, sorted(rejected, key=lambda run: (run["sample"], run["attempt"])))
        accepted = len(samples) - len(left)
        if len(rejected) >= HOPELESS_AFTER and accepted < HOPELESS_SHARE * len(rejected):
            break
    raise HemosimError(
        f"nearly all draws are rejected ({len(samples) - len(left)} accepted; "
        f"{describe(Counter(run['reason'] for run in rejected))}); check the model and the ranges "
        "of its inputs"
    )


def fill_block(path: Path, simulator: Simulator, block: int) -> None:
    """Add what a block lacks."""
    data = Store(path, "r+")
    kept = data.read(block)
    if missing := data.span(block)[len(kept or ()) :]:
        new = simulate_samples(simulator, missing)
        data.write(block, kept + new if kept else new)


def _list_rejected(path: Path, data: Store, plan: Plan) -> Counter[str]:
    columns = ["sample", "attempt", "reason", *({"seed"} & set(plan.variables))]
    reasons: Counter[str] = Counter()

    def rows() -> Iterator[list[Any]]:
        for record in data.committed():
            for run in record["rejected"]:
                reasons[run["reason"]] += 1
                yield [*(run[column] for column in columns), *run["inputs"]]

    write_table(path, [*columns, *plan.variables["inputs"].axes["input"]], rows())
    return reasons


def run(simulator: Simulator, samples: int, folder: Folder, pool: engine.Pool) -> Store:
    """The finished data set, of which only what is missing or damaged is simulated."""
    data = Store.prepare(folder.path / store.NAME, simulator.plan, samples)
    folder.claim(REJECTED)
    lacking = [len(data.span(block)) - len(data.read(block) or ()) for block in range(data.blocks)]
    blocks = [block for block, count in enumerate(lacking) if count]
    with Progress(folder, "generate", "samples", samples, samples - sum(lacking)) as progress:
        tasks = [partial(fill_block, data.path, simulator, block) for block in blocks]
        pool.run(engine.Job(tasks, progress, lambda i, _: progress.advance(lacking[blocks[i]])))
    for leftover in data.path.rglob("*.partial"):
        leftover.unlink(missing_ok=True)
    reasons = _list_rejected(folder.path / REJECTED, data, simulator.plan)
    print(f"Data set: {data.path} ({samples} samples; drawn again: {describe(reasons)})")
    return data


def estimate(simulator: Simulator, samples: int, pilot_size: int) -> None:
    """Print what a campaign would cost, from its first samples."""
    from hemosim.numerics.compiling import Kernel

    started = time.perf_counter() - Kernel.compile_seconds
    pilot = simulate_samples(simulator, range(min(pilot_size, samples)))
    each = (time.perf_counter() - Kernel.compile_seconds - started) / len(pilot)
    variables, size = simulator.plan.variables.values(), simulator.plan.experiment["block_size"]
    blocks, megabytes = (
        -(-samples // size),
        samples * sum(v.bytes_per_sample for v in variables) / 1e6,
    )
    print(
        f"Pilot: {len(pilot)} samples at {1e3 * each:.4g} ms each on this CPU, "
        f"{len(pilot.rejected)} drawn again\n"
        f"Estimate for {samples} samples: {each * samples / 3600:.3g} core-hours,\n"
        f"{megabytes:.4g} MB of disk in {(len(variables) + 1) * blocks} files ({blocks} blocks)"
    )
