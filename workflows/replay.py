"""Whether a user's function is still the one that made a data set, by running stored runs again.

No checksum can tell: a function changes with what it imports, reads or finds in the environment,
and stays the same when only a crash is mended.
"""

import logging
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from hemosim.errors import InputError
from hemosim.network import Array
from uq.simulators.batch import Outcomes, Simulate
from uq.simulators.design import Integers
from uq.simulators.function import Function, Outcome, Unusable
from workflows.clusters.pool import Job, Pool
from workflows.folder import Folder
from workflows.progress import Progress
from workflows.store import Store
from workflows.tasks.isolation import Isolated
from workflows.tasks.study_blocks import RunRecord, Study, describe_run

log = logging.getLogger(__name__)

# Runs that are spread evenly through the data set: one in ten, within these limits. By the rule of
# three, 300 of them find a change to 1 % of runs with a probability of 95 %.
ONE_IN = 10
FEWEST = 8
MOST = 300
MOST_IF_SLOW = 16  # or a block's worth, which is a few seconds; a cluster's driver resumes often
CLOSING = 4  # after a campaign; enough to see that its first and last blocks had one function
# When only some runs differ, the cause may be a rare event that the function draws without its seed.
# So many runs, replayed twice, show an event of 2 % with a probability of 98 %.
IN_DOUBT = 100
# Another CPU rounds otherwise. Differences this small change no digit of a report.
SHARE_OF_SD = 1e-6
SHARE_OF_VALUE = 1e-9
FALSE_ALARMS = 1e-4  # chosen: the level of each test on an output that does not repeat


@dataclass(frozen=True)
class Verdict:
    """Of a function that passes.

    unrepeatable    outputs that differ between two runs of the same inputs and seed
    rejects_less    whether a run that was rejected is now usable
    """

    unrepeatable: tuple[str, ...] = ()
    rejects_less: bool = False


def _evenly(total: int, count: int) -> Integers:
    return np.unique(np.linspace(0, total - 1, min(count, total)).round().astype(np.int64))


def _there_and_back(simulate: Simulate, inputs: Array, seeds: Integers) -> list[Outcome]:
    """The outcomes on the way back, which differ if the function carries anything over."""
    simulate(inputs, seeds)
    return list(simulate(inputs[::-1], seeds[::-1]))[::-1]


@dataclass(frozen=True)
class Replay:
    function: Function
    study: Study
    data: Store
    folder: Folder
    pool: Pool

    def before_resuming(self, edited: bool) -> Verdict:
        """Raises if the function has changed. `edited` says that its file has."""
        samples: list[int] = []
        inputs = []
        rejected = []
        for block in range(self.data.blocks):
            if stored := self.data.read(block):
                samples += self.data.span(block)[: len(stored)]
                inputs.append(stored.arrays["inputs"])
                rejected += [run for run in stored.rejected if not run.get("failed")]
        if not samples:
            return Verdict()
        affordable = MOST if edited else max(self.study.block_size, MOST_IF_SLOW)
        count = max(min(len(samples) // ONE_IN, MOST, affordable), FEWEST)
        # A change to a limit or a special case shows first at the ends of a range.
        points = np.concatenate(inputs)
        extremes = np.column_stack([points.argmin(axis=0), points.argmax(axis=0)])
        ends = extremes.ravel()[:count]
        finished = np.array(samples)
        chosen = finished[np.union1d(_evenly(len(samples), count), ends)]
        unrepeatable = self._compare(chosen, finished, self.study.simulate)
        if unrepeatable and edited:
            raise InputError(
                f"function: {self.function.place} has changed since {self.data.path} "
                f"was begun, and no replay can show it to be the same model, since "
                f"{unrepeatable[0]} differs between runs of one seed; undo the edit or choose "
                "another out"
            )
        rejected = [rejected[i] for i in _evenly(len(rejected), count)]
        return Verdict(unrepeatable, not unrepeatable and self._any_usable(rejected))

    def after_campaign(self) -> Verdict:
        """Raises if the function changed while it ran. New processes see it as it is now."""
        finished = np.arange(self.data.samples)
        chosen = _evenly(len(finished), CLOSING)
        return Verdict(self._compare(chosen, finished, Isolated(self.function)))

    def _any_usable(self, runs: list[RunRecord]) -> bool:
        inputs = np.array([run["inputs"] for run in runs])
        seeds = np.array([run["seed"] for run in runs])
        outcomes = self._run(self.study.simulate, inputs, seeds)
        return not all(isinstance(outcome, Unusable) for outcome in outcomes)

    def _run(self, simulate: Simulate, inputs: Array, seeds: Integers) -> list[Outcome]:
        """In tasks no larger than a block, which is what a worker is known to have time for."""
        if len(seeds) == 0:
            return []
        size = self.study.block_size
        starts = range(0, len(seeds), size)
        tasks = [partial(simulate, inputs[i : i + size], seeds[i : i + size]) for i in starts]
        parts: dict[int, Outcomes] = {}
        with Progress(self.folder, "replay", "runs", len(seeds)) as progress:

            def finished(index: int, outcomes: Outcomes) -> None:
                parts[index] = outcomes
                progress.advance(len(outcomes))

            self.pool.run(Job(tasks, progress, finished))
        return [outcome for index in sorted(parts) for outcome in parts[index]]

    def _compare(self, samples: Integers, among: Integers, simulate: Simulate) -> tuple[str, ...]:
        """Raises unless these samples come out as stored. Returns the outputs that do not repeat.

        `among` are all the finished samples, of which more are replayed in case of doubt.
        """
        log.info("Replaying %d of %d finished runs", len(samples), len(among))
        stored = {name: array.oindex[samples] for name, array in self.data.arrays.items()}
        inputs = stored.pop("inputs")
        seeds = stored.pop("seed")
        first = self._run(simulate, inputs, seeds)
        agreeing = [_agree(values, _column(first, name, values)) for name, values in stored.items()]
        if np.all(agreeing):
            return ()
        wider = np.union1d(samples, among[_evenly(len(among), IN_DOUBT)])
        only_some_differ = any(runs.any() and not runs.all() for runs in agreeing)
        if only_some_differ and len(wider) > len(samples):
            return self._compare(wider, among, simulate)
        # Either the function has changed, or it never repeats itself. Another process tells which.
        log.info("The replay differs from the data set; replaying again in a new process")
        afresh = partial(_there_and_back, Isolated(self.function))
        second = self._run(afresh, inputs, seeds)
        unrepeatable = []
        for name, values in stored.items():
            once = _column(first, name, values)
            again = _column(second, name, values)
            if _agree(once, again).all():
                changed = ~_agree(values, once)
            else:
                unrepeatable.append(name)
                changed = ~_agree(values, once) & _stands_apart(values, once, again)
            if changed.any():
                row = int(changed.argmax())
                run = describe_run(self.study.design, inputs[row], seeds[row])
                raise InputError(
                    f"function: {self.function} has changed since {self.data.path} was "
                    f"begun: sample {samples[row]} ({run}) "
                    f"{_difference(name, values[row], first[row])}. The cause may be its code, an "
                    "import, a data file, the environment, or state left by another run; undo the "
                    "change or choose another out"
                )
        return tuple(unrepeatable)


def _column(outcomes: list[Outcome], name: str, stored: Array) -> Array:
    """One output of each run, shaped like `stored`; NaN where a run gave no such output."""
    values = np.full(stored.shape, np.nan)
    for row, outcome in enumerate(outcomes):
        value = None if isinstance(outcome, Unusable) else outcome.get(name)
        if value is not None and np.shape(value) == stored.shape[1:]:
            values[row] = value
    return values


def _by_run(values: Array) -> Array:
    return values.reshape(len(values), -1).astype(float)


def _agree(expected: Array, actual: Array) -> NDArray[np.bool_]:
    """For each run."""
    expected = _by_run(expected)
    sd = np.nan_to_num(expected.std(axis=0))
    close = np.isclose(
        _by_run(actual),
        expected,
        rtol=SHARE_OF_VALUE,
        atol=SHARE_OF_SD * sd,
        equal_nan=True,
    )
    return np.asarray(close.all(axis=1))


def _stands_apart(stored: Array, once: Array, again: Array) -> bool:
    """Whether stored values differ from two replays by more than chance.

    If nothing has changed the three are exchangeable. So the replays are the closest pair in a third
    of the runs at most (a binomial test), and stored less replayed has mean 0 (Student's test).
    """
    runs = np.array([_by_run(values) for values in (stored, once, again)])
    usable = np.isfinite(runs).all(axis=(0, 2))
    stored, once, again = runs[:, usable]
    count = len(stored)
    if count < 2:
        return False
    if _shift_score(once, again) > 1:
        return False  # it differs from process to process, like a clock, and so shows nothing
    to_stored = np.linalg.norm([once - stored, again - stored], axis=2).min(axis=0)
    between_replays = np.linalg.norm(once - again, axis=1)
    odd_ones_out = int((between_replays < to_stored).sum())
    if stats.binom.sf(odd_ones_out - 1, count, 1 / 3) < FALSE_ALARMS:
        return True
    # Differences without any scatter come from a few counts, to which Student's test does not apply.
    return 1 < _shift_score(stored, once) < np.inf


def _shift_score(these: Array, those: Array) -> float:
    """Student's |t| for the mean difference of paired runs, as a share of its critical value."""
    shifts = (these - those).mean(axis=1)
    error = shifts.std(ddof=1) / len(shifts) ** 0.5
    if error == 0:
        return np.inf if shifts.any() else 0.0
    critical = stats.t.isf(FALSE_ALARMS / 2, len(shifts) - 1)  # two-sided
    return float(abs(shifts.mean()) / error / critical)


def _difference(name: str, stored: Array, outcome: Outcome) -> str:
    if isinstance(outcome, Unusable):
        fate = "fails" if outcome.failed else "is rejected"
        return f"was usable, and now {fate}: {outcome.reason}"
    if name not in outcome or np.shape(outcome[name]) != stored.shape:
        return f"no longer gives {name} in the same shape"
    now = np.ravel(outcome[name]).astype(float)
    worst = np.argmax(abs(now - stored.ravel()))
    return f"had {name} = {stored.ravel()[worst]:.9g}, and now has {now[worst]:.9g}"
