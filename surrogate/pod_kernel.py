"""The `kernel` surrogate: a Gaussian process on features that a small network learns.

The ripples of a wave move quickly along a few curved directions of the inputs, such as the pulse's
travel time as a share of the beat, and slowly along the rest. A network is slow to learn the
ripples but quick to learn the directions. So it gives each run a position z and amplitudes a,
and the POD coefficients are interpolated between the runs with the kernel

    k(x, x') = (a . a') (1 + r) exp(-r),    r = |z - z'|

whose factor in r is Matern's, of order 3/2. Training minimises the error with which each run of a
batch is predicted from the others. Then one linear solve gives weights w_j to some of the runs, the
anchors, and a prediction is the sum of k(x, x_j) w_j. All outputs share one kernel and one noise.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from surrogate.pod import PodBasis
from surrogate.pod_network import PodNetwork, hidden_layers
from surrogate.recipe import Recipe
from surrogate.regressor import linear_layer
from surrogate.signature import Signature

# All of these were chosen on the validation split of ADAN56 with ten parameters.
AMPLITUDES = 32
POOL = 24  # batches that are drawn at random together, and then divided by position
SMALL_ERROR = 0.01  # of a run, in SDs; below it the loss turns into the squared error
FIRST_LENGTH = 10.0  # the kernel's length at the start, in SDs of the inputs
FIRST_NOISE = 1e-8  # a variance, as a share of the kernel's
# The optimiser's steps are of one size for all weights. These factors set each part's pace.
BEND_PACE = 0.3
STRETCH_PACE = 3.0
NOISE_PACE = 10.0
# The runs that carry weights. A prediction's cost is linear in them, and the solve's quadratic.
MOST_ANCHORS = 2500
# Before the last epoch the weights serve only the learning curve, so a cheap draft will do.
DRAFT_ANCHORS = 256
DRAFT_RUNS = 1024

JITTER = 1e-11  # chosen: on a kernel matrix's diagonal, as a share of it, to outweigh rounding
CACHED_ROWS = 64  # chosen: so many rows of a kernel matrix stay in the cache while it is built
SOLVED_ROWS = 2048  # chosen; it only bounds the memory


class PodKernel(PodNetwork):
    """The features of a run are z and then a. From there on, all is in double precision."""

    anchors: Tensor  # (anchor, feature)
    weights: Tensor  # (coefficient, anchor)
    anchors_used: Tensor  # fewer than all in a draft

    def __init__(
        self, recipe: Recipe, signature: Signature, bases: Sequence[PodBasis], anchors: int
    ) -> None:
        super().__init__(signature, bases)
        inputs = len(signature.ranges)
        self.feature_widths = [inputs, AMPLITUDES]
        generator = torch.Generator().manual_seed(recipe.seed)
        self.layers = hidden_layers(recipe, inputs, generator)
        self.bend = linear_layer(recipe.width, inputs, generator)
        self.amplitudes = linear_layer(recipe.width, AMPLITUDES, generator)
        self.projection = nn.Parameter(torch.eye(inputs) / FIRST_LENGTH)
        self.stretch = nn.Parameter(torch.zeros(inputs))
        self.noise = nn.Parameter(torch.zeros(1))
        # Training starts near a plain Matern kernel on the inputs.
        nn.init.zeros_(self.bend.weight)
        nn.init.normal_(self.amplitudes.weight, std=1 / recipe.width, generator=generator)
        nn.init.ones_(self.amplitudes.bias[:1])

        features = sum(self.feature_widths)
        self.register_buffer("anchors", torch.zeros(anchors, features).double())
        self.register_buffer("weights", torch.zeros(sum(self.mode_counts), anchors).double())
        self.register_buffer("anchors_used", torch.tensor(anchors))

    @property
    def sizes(self) -> dict[str, object]:
        return super().sizes | {"anchors": len(self.anchors)}

    def _features(self, standardised: Tensor) -> Tensor:
        """z = (x P + bend(h)) exp(stretch) and a = amplitudes(h), for the last hidden layer h."""
        hidden = self.layers(standardised)
        bent = standardised @ self.projection + BEND_PACE * self.bend(hidden)
        position = bent * (STRETCH_PACE * self.stretch).exp()
        return torch.cat([position, self.amplitudes(hidden)], 1).double()

    def _positions(self, features: Tensor) -> Tensor:
        return features[:, : self.feature_widths[0]]

    def _kernel(self, features: Tensor, others: Tensor) -> Tensor:
        z, a = features.split(self.feature_widths, 1)
        other_z, other_a = others.split(self.feature_widths, 1)
        r = torch.cdist(z, other_z, compute_mode="use_mm_for_euclid_dist")
        matern = (1 + r) * (-r).exp()
        return a @ other_a.T * matern

    def _large_kernel(self, features: Tensor, others: Tensor) -> Tensor:
        return torch.cat([self._kernel(part, others) for part in features.split(CACHED_ROWS)])

    def _noise_variance(self, kernel: Tensor) -> Tensor:
        share = JITTER + FIRST_NOISE * (NOISE_PACE * self.noise).exp()
        return share * kernel.diagonal().mean()

    def loss(self, rows: Tensor) -> Tensor:
        """The mean norm of the leave-one-out errors, which for run i are (P Y)_i / P_ii.

        P is the inverse of the kernel matrix with its noise, and Y holds the coefficients.
        """
        inputs, coefficients, _ = rows.split(self.part_widths, 1)
        features = self._features(inputs)
        kernel = self._kernel(features, features)
        precision, _ = torch.linalg.inv_ex(_plus_diagonal(kernel, self._noise_variance(kernel)))
        # Through Y Y', the gradient's cost does not grow with the number of coefficients.
        coefficients = coefficients.double()
        gram = coefficients @ coefficients.T
        squared_norms: Tensor = (precision @ gram * precision).sum(1) / precision.diagonal() ** 2
        return (squared_norms + SMALL_ERROR**2).sqrt().mean()

    @torch.no_grad()
    def batches(self, rows: Tensor, order: Tensor, size: int) -> list[Tensor]:
        """Each lies in a slab across the direction in which the outputs change fastest.

        Its runs are then nearly as close together as those of the whole data set.
        """
        positions = self._positions(self._features(rows[:, : self.part_widths[0]]))
        centred = positions - positions.mean(0)
        _, directions = torch.linalg.eigh(centred.T @ centred)
        along = centred @ directions[:, -1]
        slabs = []
        for pool in order.split(POOL * size):
            slabs += pool[along[pool].argsort()].split(size)
        # A slab's lowest row number is as good as random, so this shuffles them.
        lowest = torch.stack(slabs).amin(1)
        return [slabs[index] for index in lowest.argsort().tolist()]

    @torch.no_grad()
    def end_epoch(self, rows: Tensor, is_last: bool) -> None:
        """Choose the anchors, and solve for their weights."""
        count = len(self.anchors)
        if not is_last:
            count = min(count, DRAFT_ANCHORS)
            rows = rows[:DRAFT_RUNS]
        inputs, coefficients, _ = rows.split(self.part_widths, 1)
        features = self._features(inputs)
        anchors = features[_farthest_points(self._positions(features), count)]
        self.anchors[:count] = anchors
        self.weights[:, :count] = self._solve(anchors, features, coefficients).T
        self.anchors_used.fill_(count)

    def _solve(self, anchors: Tensor, features: Tensor, coefficients: Tensor) -> Tensor:
        """The W that minimises |K W - Y|^2 + noise tr(W' A W): the subset of regressors.

        K is the kernel between runs and anchors, and A = L L' that among the anchors. Rounding
        would ruin the normal equations of K, so they are formed for B = K / L' and V = L' W.
        """
        among = self._large_kernel(anchors, anchors)
        lower = _cholesky(_plus_diagonal(among, JITTER * among.diagonal().mean()))
        normal = torch.zeros_like(among)
        right_side = among.new_zeros(len(anchors), coefficients.shape[1])
        parts = zip(features.split(SOLVED_ROWS), coefficients.split(SOLVED_ROWS), strict=True)
        for some_features, some_coefficients in parts:
            kernel = self._large_kernel(some_features, anchors)
            whitened = torch.linalg.solve_triangular(lower, kernel.T, upper=False)
            normal.addmm_(whitened, whitened.T)
            right_side.addmm_(whitened, some_coefficients.double())
        factor = _cholesky(_plus_diagonal(normal, self._noise_variance(among)))
        solution = torch.cholesky_solve(right_side, factor)
        weights: Tensor = torch.linalg.solve_triangular(lower.T, solution, upper=True)
        return weights

    def _interpolate(self, standardised: Tensor, weights: Tensor) -> Tensor:
        used = int(self.anchors_used)
        kernel = self._large_kernel(self._features(standardised), self.anchors[:used])
        return kernel @ weights[:, :used].T

    def forward(self, standardised: Tensor) -> Tensor:
        return self._interpolate(standardised, self.weights).float()

    def _some_coefficients(self, standardised: Tensor, columns: list[int]) -> Tensor:
        return self._interpolate(standardised, self.weights[columns])


def _plus_diagonal(matrix: Tensor, value: Tensor) -> Tensor:
    return matrix.diagonal_scatter(matrix.diagonal() + value)


def _cholesky(matrix: Tensor) -> Tensor:
    """The lower factor, or NaN if there is none, which training takes for divergence."""
    lower, failure = torch.linalg.cholesky_ex(matrix)
    return torch.where(failure == 0, lower, torch.nan)


def _farthest_points(points: Tensor, count: int) -> Tensor:
    """Their indices. Each is the farthest from those before it, so the sparse tails are kept."""
    coordinates = points.T.contiguous()
    nearest = torch.full_like(coordinates[0], torch.inf)
    chosen = []
    for _ in range(count):
        index = nearest.argmax(0, keepdim=True)
        chosen.append(index)
        squared_distances = (coordinates - coordinates[:, index]).square().sum(0)
        nearest = torch.minimum(nearest, squared_distances)
    return torch.cat(chosen)
