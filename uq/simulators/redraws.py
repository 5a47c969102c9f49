"""What a study's report says of the runs that were rejected or failed."""

from collections import Counter
from dataclasses import dataclass

from hemosim.io.pages import Note, PageBlock, PageTable, Section
from uq.simulators.sampler import MAX_ATTEMPTS

REASONS_SHOWN = 10  # chosen, of each kind; rejected.csv has them all
OF_CHANCE = [
    "Variance left by chance",
    "The second run of a pair keeps its inputs and takes a new seed.",
]
TREATMENT = [
    [
        "Mean, standard deviation, probability",
        "Over the usable runs, as if runs were drawn one by one and the others thrown away.",
    ],
    OF_CHANCE,
    ["Total index", "The run draws that one input again, and keeps the others."],
    ["First-order index", "The run keeps that one input, and draws the others again."],
]


@dataclass(frozen=True)
class Redraws:
    """Runs by reason. `stand_ins` counts the samples that repeat the first run of their group."""

    rejected: Counter[str]
    failed: Counter[str]
    stand_ins: int

    @property
    def total(self) -> int:
        return self.rejected.total() + self.failed.total()

    def caveat(self, samples: int) -> str:
        """A sentence to append to a headline, if runs failed."""
        if not self.failed:
            return ""
        return f" {self.failed.total()} of {samples + self.total} runs failed, and are left out."

    def notes(self, deterministic: bool) -> list[PageBlock]:
        notes: list[PageBlock] = []
        if self.total:
            # A problem's runs never count as failed: one that the solver cannot settle is rejected.
            failed = "" if deterministic else f" and {self.failed.total()} failed"
            text = (
                f"{self.rejected.total()} runs were rejected{failed}. Each "
                "was drawn again, so the results describe the usable runs, and say nothing of "
                "inputs that give none. See rejected.csv."
            )
            notes.append(Note(text))
        if self.stand_ins:
            chance = "" if deterministic else " and the variance left by chance"
            text = (
                f"{self.stand_ins} runs found no usable draw in {MAX_ATTEMPTS} attempts, and repeat "
                "the first run of their group. Means, deviations and probabilities are unaffected. "
                f"Total indices{chance} come out too low, and first-order "
                "indices too high, by about the share of groups concerned."
            )
            notes.append(Note(text))
        return notes

    def sections(self, deterministic: bool) -> list[Section]:
        if not self.total:
            return []
        reasons = [
            [kind, reason, count]
            for kind, counts in [("Failed", self.failed), ("Rejected", self.rejected)]
            for reason, count in counts.most_common(REASONS_SHOWN)
        ]
        dependence = (
            "If the usable inputs fill no box, they depend on each other. An input's first-order "
            "index then includes what it tells of the others, and can exceed its total index."
        )
        treatment = [row for row in TREATMENT if not (deterministic and row is OF_CHANCE)]
        blocks: list[PageBlock] = [
            PageTable(["Outcome", "Reason", "Runs"], reasons),
            PageTable(["Estimate", "Treatment of a rejected or failed run"], treatment),
            dependence,
        ]
        return [Section("Runs that were drawn again", blocks)]
