"""The Zarr data set.

A block of samples is one chunk of each array and has one writer. Its outputs are written after its
inputs, and read as NaN until then; its record is written last, and alone says that it is done.
Every chunk has a checksum.
"""

import json
import shutil
import warnings
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import Crc32cCodec

from hemosim import __version__, layout
from hemosim.errors import InputError
from hemosim.files import check_version
from hemosim.formats import parse_network
from hemosim.network import SOLVER_VERSION, Array, Network

NAME = "dataset.zarr"
FORMAT, FORMAT_VERSION = "hemosim data set", 1
RECORDS = "blocks/record"
# Arrays with a row for each sample, in the order of writing: type, filler and second dimension.
ARRAYS: dict[str, tuple[str, float, dict[str, list[str]]]] = {
    "scenario": ("int8", -1, {}),
    "inputs": ("float64", np.nan, {"input": layout.INPUTS}),
    "outputs": ("float32", np.nan, {"output": layout.OUTPUTS}),
}
BYTES_PER_SAMPLE = 1 + 8 * len(layout.INPUTS) + 4 * len(layout.OUTPUTS)

warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")


@dataclass(frozen=True)
class Experiment:
    """All that decides the samples. Two of these never share a store."""

    seed: int
    design: str
    scheme: str
    network: str  # its fingerprint
    block_size: int


@dataclass(frozen=True)
class Block:
    """`rejected` has the sample, attempt, reason and inputs of each run that was drawn again."""

    scenario: Any
    inputs: Array
    outputs: Array
    rejected: list[dict[str, Any]]

    def __len__(self) -> int:
        return len(self.inputs)

    def __add__(self, more: "Block") -> "Block":
        arrays = {
            name: np.concatenate([getattr(self, name), getattr(more, name)]) for name in ARRAYS
        }
        return Block(**arrays, rejected=self.rejected + more.rejected)


class Store:
    def __init__(self, path: Path, mode: Any = "r") -> None:
        self.path = (
            path if (path / "zarr.json").exists() or not (path / NAME).exists() else path / NAME
        )
        try:
            self.group = zarr.open_group(self.path, mode=mode, use_consolidated=False)
            self.attributes: Any = self.group.attrs.asdict()
        except (OSError, ValueError, TypeError):
            self.attributes = {}
        if self.attributes.get("format") != FORMAT:
            raise InputError(f"{self.path}: not a hemosim data set")
        check_version(self.attributes, FORMAT_VERSION, self.path)
        self.experiment = Experiment(**self.attributes["experiment"])
        self.samples: int = self.attributes["samples"]
        try:
            self.arrays: dict[str, Any] = {name: self.group[name] for name in [*ARRAYS, RECORDS]}
        except (KeyError, ValueError, TypeError):
            raise InputError(f"{self.path}: its metadata are damaged") from None

    @classmethod
    def prepare(
        cls, path: Path, experiment: Experiment, samples: int, network_text: str
    ) -> "Store":
        """Create the store, or check that it holds this experiment and make room for `samples`."""
        if not path.exists():
            _create(path, experiment, network_text)
        store = cls(path, "r+")
        for key, value in asdict(experiment).items():
            if value != (stored := getattr(store.experiment, key)):
                raise InputError(
                    f"{key}: {path} was made with {key}={stored}, not {value}; choose another out"
                )
        if samples < store.samples:
            raise InputError(
                f"samples: {path} already has {store.samples}; ask for as many or more, or choose "
                "another out"
            )
        # The count comes first, so that a store caught growing reads as unfinished.
        store.samples = store.group.attrs["samples"] = samples
        for name, array in store.arrays.items():
            array.resize((store.blocks if name == RECORDS else samples, *array.shape[1:]))
        zarr.consolidate_metadata(path)
        return store

    @property
    def blocks(self) -> int:
        return -(-self.samples // self.experiment.block_size)

    def span(self, block: int) -> range:
        size = self.experiment.block_size
        return range(block * size, min((block + 1) * size, self.samples))

    def record(self, block: int) -> dict[str, Any] | None:
        try:
            return dict(json.loads(self.arrays[RECORDS][block : block + 1][0]))
        except (ValueError, IndexError):
            return None

    def read(self, block: int) -> Block | None:
        """The samples that a block has committed, or None if it has none or is damaged."""
        if (record := self.record(block)) is None:
            return None
        rows = slice(self.span(block).start, self.span(block).start + record["samples"])
        try:
            scenario, inputs, outputs = (self.arrays[name][rows] for name in ARRAYS)
        except (ValueError, IndexError):
            return None
        if (
            len(inputs) != record["samples"]
            or (scenario < 0).any()
            or np.isnan(inputs.sum() + outputs.sum())
        ):
            return None
        return Block(scenario, inputs, outputs, record["rejected"])

    def write(self, block: int, content: Block) -> None:
        first, size = self.span(block).start, self.experiment.block_size
        for name in ARRAYS:
            if (
                len(content) < size
            ):  # Zarr would read the old chunk, which may be damaged, to merge it
                self._keep_if_readable(name, block)
            self.arrays[name][first : first + len(content)] = getattr(content, name)
        record = json.dumps({"samples": len(content), "rejected": content.rejected})
        self.arrays[RECORDS][block : block + 1] = np.array([record], np.dtypes.StringDType())

    def _keep_if_readable(self, name: str, block: int) -> None:
        array = self.arrays[name]
        try:
            array[self.span(block).start]
        except (ValueError, IndexError):
            key = array.metadata.encode_chunk_key((block, 0)[: array.ndim])
            (self.path / name / key).unlink(missing_ok=True)

    def load(self) -> tuple[Array, Array]:
        """Inputs and outputs of a finished data set."""
        inputs = np.empty((self.samples, len(layout.INPUTS)))
        outputs = np.empty((self.samples, len(layout.OUTPUTS)))
        for block in range(self.blocks):
            content, rows = self.read(block), self.span(block)
            if content is None or len(content) != len(rows):
                raise InputError(
                    f"{self.path}: block {block} is unfinished or damaged; run generate again to "
                    "repair it"
                )
            inputs[rows.start : rows.stop], outputs[rows.start : rows.stop] = (
                content.inputs,
                content.outputs,
            )
        return inputs, outputs

    def tally(self) -> tuple[int, Counter[str]]:
        """Committed samples, and rejected runs by reason."""
        done, reasons = 0, Counter[str]()
        for record in filter(None, map(self.record, range(self.blocks))):
            done += record["samples"]
            reasons.update(run["reason"] for run in record["rejected"])
        return done, reasons


def _create(path: Path, experiment: Experiment, network_text: str) -> None:
    draft = path.parent / ".hemosim" / "new.zarr"
    shutil.rmtree(draft, ignore_errors=True)
    attributes: dict[str, Any] = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "hemosim_version": __version__,
        "solver_version": SOLVER_VERSION,
        "experiment": asdict(experiment),
        "samples": 0,
    }
    group = zarr.create_group(draft, attributes=attributes)
    options: dict[str, Any] = {
        "compressors": [Crc32cCodec()],
        "chunk_key_encoding": {"name": "default", "separator": "."},
    }
    for name, (dtype, filler, labels) in ARRAYS.items():
        widths = [len(names) for names in labels.values()]
        group.create_array(
            name,
            shape=(0, *widths),
            chunks=(experiment.block_size, *widths),
            dtype=dtype,
            fill_value=filler,
            dimension_names=["sample", *labels],
            **options,
        )
        for dimension, names in labels.items():
            group.create_array(dimension, shape=len(names), dtype=str, dimension_names=[dimension])[
                :
            ] = np.array(names, object)
    blocks = group.create_group("blocks", attributes={"network_file": network_text})
    blocks.create_array(
        "record", shape=0, chunks=(1,), dtype=str, dimension_names=["block"], **options
    )
    draft.rename(path)


def network_of(store: Store) -> Network:
    """The network that a data set was made with, from the copy inside it."""
    network = parse_network(str(store.group["blocks"].attrs["network_file"]), store.path)
    if network.fingerprint != store.experiment.network:
        made_by = store.attributes["solver_version"]
        raise InputError(
            f"{store.path}: made by solver version {made_by}, and this is {SOLVER_VERSION}"
        )
    return network
