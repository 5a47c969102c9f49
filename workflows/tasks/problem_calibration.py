"""The calibration of a problem, as one task that keeps its batches and says how far it has got."""

from dataclasses import dataclass

from uq.calibration import inference, report
from uq.calibration.series import Measurements
from workflows.artefacts import Artefact, Scratch
from workflows.engine import Summary
from workflows.tasks.problems import ModelSource, ProblemSource

PARTS = 100  # in which its progress is counted


@dataclass(frozen=True)
class CalibrationTask:
    source: ProblemSource
    measurements: Measurements
    model: ModelSource | None
    scheme: str
    particles: int
    seed: int
    artefact: Artefact

    @property
    def scratch(self) -> Scratch:
        return Scratch.of(self.artefact)

    def _note(self, share: float) -> None:
        """A run that resumes passes again through what is done."""
        if (parts := int(PARTS * share)) > self.scratch.epochs():
            self.scratch.note_epochs(parts)

    def __call__(self, cores: int) -> Summary:
        problem = self.source.load()
        calibration = inference.calibrate(
            problem,
            self.measurements,
            surrogate=self.model.load(problem) if self.model else None,
            scheme=self.scheme,
            particles=self.particles,
            seed=self.seed,
            threads=cores,
            checkpoints=self.scratch.folder,
            report=self._note,
        )
        with self.artefact.draft() as draft:
            lines = report.write(draft, calibration)
        self.artefact.folder.mkdir(exist_ok=True)  # the receipt names its files from there
        summary = self.artefact.commit({"lines": lines, "mixed": calibration.sampled.mixed})
        self.scratch.clear()
        return summary
