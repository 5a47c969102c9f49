"""A data set of a problem or of a simulator, as training sees it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hemosim.errors import InputError
from hemosim.network import Array
from surrogate.emulator import Emulator, predict_outputs
from surrogate.emulator_evaluation import EmulatorEvaluation
from surrogate.output_errors import noise_of
from surrogate.pod import PodBasis
from surrogate.pod_kernel import MOST_ANCHORS, PodKernel
from surrogate.pod_mlp import PodMlp
from surrogate.pod_network import PodNetwork
from surrogate.recipe import Recipe
from surrogate.regressor import Trainable
from surrogate.signature import Signature
from surrogate.splits import Samples, Splits, split

TABLE_SEED = 0  # of the shuffle, which no key changes, so that every trial has the same splits


@dataclass(frozen=True)
class EmulatorData:
    """`noise` is the SD of each output between runs with the same inputs, if there are any."""

    splits: Splits
    signature: Signature
    noise: dict[str, float]
    design: str
    fingerprint: str

    @classmethod
    def of(
        cls,
        signature: Signature,
        inputs: Array,
        values: Mapping[str, NDArray[Any]],
        group: int,
        design: str,
        fingerprint: str,
    ) -> "EmulatorData":
        """`values` are the outputs by name. A `group` of samples in a row share some inputs."""
        outputs = signature.flatten(values)
        noise = _noise(signature, inputs, outputs, group)
        if design == "table":  # whose rows may be sorted, or cycle in step with the splits
            order = np.random.default_rng(TABLE_SEED).permutation(len(inputs))
            inputs = inputs[order]
            outputs = outputs[order]
        return cls(split(inputs, outputs, group), signature, noise, design, fingerprint)

    def untrained(self, recipe: Recipe, train: Samples) -> tuple[Trainable, Tensor]:
        if (train.outputs == train.outputs[0]).all():
            raise InputError(
                f"data: no output varies over {len(train)} training samples, so there is nothing "
                "to learn"
            )
        signature = self.signature
        bases = [PodBasis.of(train.outputs[:, columns]) for columns in signature.columns.values()]
        network: PodNetwork
        if recipe.kind == "kernel":
            network = PodKernel(recipe, signature, bases, min(len(train), MOST_ANCHORS))
        else:
            network = PodMlp(recipe, signature, bases)
        return network, network.fit_scaling(train)

    def tested(self, recipe: Recipe, network: Trainable) -> tuple[Emulator, EmulatorEvaluation]:
        """The model to save, and its errors on the test split."""
        assert isinstance(network, PodNetwork)
        test = self.splits.test
        simulated = self.signature.by_name(test.outputs)
        predicted = predict_outputs(network, test.inputs, simulated)
        evaluation = EmulatorEvaluation(self.signature, predicted, simulated, self.noise)
        rms_error = {name: errors.rms_error for name, errors in evaluation.errors.items()}
        return Emulator(recipe, network, rms_error, self.fingerprint), evaluation


def _noise(signature: Signature, inputs: Array, outputs: Array, group: int) -> dict[str, float]:
    """From the first two runs of each group, where those differ in their seed alone."""
    if group == 1:
        return {}
    repeated = (inputs[0::group] == inputs[1::group]).all(axis=1)
    if not repeated.any():
        return {}
    first = signature.by_name(outputs[0::group][repeated])
    again = signature.by_name(outputs[1::group][repeated])
    return {name: noise_of(first[name], again[name]) for name in first}
