"""The cerebral model as a campaign's simulator, and its data sets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hemosim.cerebral import circulation, designs, variables
from hemosim.errors import InputError
from hemosim.fingerprints import SOLVER_VERSION
from hemosim.formats import parse_network
from hemosim.network import Array, Network
from workflows.store import CIRCULATION, PROBLEM, Arrays, Store, StoreLayout, Variable

DEFAULT_DESIGN = "collateral"


def _variables(with_paths: bool) -> dict[str, Variable]:
    inputs = variables.ALL_INPUTS if with_paths else variables.INPUTS
    outputs = variables.ALL_OUTPUTS if with_paths else variables.OUTPUTS
    return {
        "scenario": Variable("int8"),
        "inputs": Variable("float64", {"input": inputs}),
        "outputs": Variable("float32", {"output": outputs}),
    }


@dataclass(frozen=True)
class Circulation:
    """A rejected sample is drawn again within its scenario."""

    network: Network
    network_text: str
    seed: int
    design: str
    scheme: str
    block_size: int
    stored_fingerprint: str | None = None  # see `fingerprint_in`

    @property
    def plan(self) -> StoreLayout:
        experiment = {
            "simulator": CIRCULATION,
            "seed": self.seed,
            "design": self.design,
            "scheme": self.scheme,
            "network": self.stored_fingerprint or self.network.fingerprint,
            "block_size": self.block_size,
        }
        sources = {"network_file": self.network_text, "solver_version": SOLVER_VERSION}
        return StoreLayout(experiment, _variables(designs.has_paths(self.design)), sources)

    def attempt(self, samples: NDArray[np.int64], attempt: int) -> tuple[Arrays, dict[int, str]]:
        inputs = designs.draw(self.design, self.seed, samples, self.network, attempt)
        result = circulation.solve(inputs, self.network, self.scheme)
        scenario = designs.scenarios(samples)
        return {"scenario": scenario, "inputs": inputs, "outputs": result.outputs}, result.reasons


def fingerprint_in(path: Path, network: Network) -> str | None:
    """The fingerprint by which the data set at `path` knows this physics, if it has it.

    A data set of an earlier release keeps its own, so that it can be extended.
    """
    stored = Store(path).experiment.get("network") if path.exists() else None
    return stored if network.has_fingerprint(stored) else None


def design_in(path: Path) -> str:
    """That of the data set at `path`, so that it resumes; for a new one, the default."""
    stored = Store(path).experiment.get("design") if path.exists() else None
    return stored if stored in designs.DOMAINS else DEFAULT_DESIGN


def open_data(path: Path) -> Store:
    data = Store(path)
    if (made_by := data.experiment.get("simulator")) != CIRCULATION:
        hint = "; to replay one, give its problem= too" if made_by == PROBLEM else ""
        raise InputError(f"{data.path}: holds runs of {made_by}, not of the circulation{hint}")
    return data


def network_of(data: Store) -> Network:
    """The network that a data set was made with, from the copy inside it."""
    network = parse_network(str(data.sources["network_file"]), data.path)
    if not network.has_fingerprint(data.experiment["network"]):
        made_by = data.sources["solver_version"]
        raise InputError(
            f"{data.path}: made by solver version {made_by}, and this is {SOLVER_VERSION}"
        )
    return network


def stored_run(path: Path, sample: int, attempt: int | None) -> tuple[Network, Array]:
    """The network and inputs of a sample."""
    data = open_data(path)
    return network_of(data), data.inputs_of(sample, attempt)
