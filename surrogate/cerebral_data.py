"""A data set of the cerebral model, as training sees it."""

from dataclasses import dataclass

from torch import Tensor

from hemosim.cerebral.designs import DOMAINS
from hemosim.cerebral.steady import SteadyModel
from surrogate.cerebral_evaluation import CerebralEvaluation
from surrogate.model import Surrogate, untrained_network
from surrogate.recipe import Recipe
from surrogate.regressor import Regressor, Trainable
from surrogate.splits import Samples, Splits


@dataclass(frozen=True)
class CerebralData:
    """`fingerprint` is that of the circulation."""

    splits: Splits
    steady: SteadyModel
    design: str
    fingerprint: str

    def untrained(self, recipe: Recipe, train: Samples) -> tuple[Trainable, Tensor]:
        network = untrained_network(recipe, self.steady)
        rows = network.rows(train)
        network.fit_scaling(rows, DOMAINS[self.design])
        return network, rows

    def tested(self, recipe: Recipe, network: Trainable) -> tuple[Surrogate, CerebralEvaluation]:
        """The model to save, and its errors on the test split."""
        assert isinstance(network, Regressor)
        model = Surrogate(recipe, self.steady, DOMAINS[self.design], self.fingerprint, network)
        test = self.splits.test
        return model, CerebralEvaluation(model.predict(test.inputs), test)
