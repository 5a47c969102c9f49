"""A mixture of Student t distributions that is fitted to points, as a sampler's proposal.

Several components follow a curved ridge or separate modes, where one would mostly miss.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from hemosim.network import Array

# These were chosen by trial, on the cases in the tests.
FEWEST_DEGREES_OF_FREEDOM = 7.0  # the tails must be heavier than those of the points
COMPONENTS = (2, 4, 8)  # tried in turn
EM_STEPS = 15
FEWEST_POINTS_A_DIMENSION = 3  # in a component
RIDGE = 1e-10  # of each variance; keeps the factorisation going when few points differ
SMALLEST_VARIANCE = 1e-24


def _normalised(log_terms: Array) -> tuple[Array, Array]:
    """The shares of (component, point) terms, and the logarithm of their sums."""
    largest = log_terms.max(axis=0)
    terms = np.exp(log_terms - largest)
    total = terms.sum(axis=0)
    return terms / total, largest + np.log(total)


@dataclass(frozen=True)
class StudentMixture:
    """By component: its weight, its centre, and the Cholesky factor of its scale matrix."""

    weights: Array
    centres: Array
    roots: Array

    @property
    def freedom(self) -> float:
        """nu. In many dimensions a small one would put most proposals at the wrong radius."""
        return max(FEWEST_DEGREES_OF_FREEDOM, self.centres.shape[1])

    @cached_property
    def _inverse_roots(self) -> Array:
        return np.asarray(np.linalg.inv(self.roots), float)

    def whitened(self, points: Array) -> Array:
        """As each component sees them: (component, point, dimension)."""
        return np.asarray((points - self.centres[:, None]) @ self._inverse_roots.swapaxes(1, 2))

    def membership(self, whitened: Array) -> tuple[Array, Array]:
        """Each component's share of each point; and the log density, up to a constant.

        q(z) = sum_k w_k / det(root_k) (nu + |x_k|^2)^(-(nu + d) / 2), with x_k whitened
        """
        power = (self.freedom + whitened.shape[2]) / 2
        distances = np.einsum("kpd,kpd->kp", whitened, whitened)
        log_volumes = np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)
        log_heights = np.log(self.weights) - log_volumes
        return _normalised(log_heights[:, None] - power * np.log(self.freedom + distances))

    def log_density(self, points: Array) -> Array:
        return self.membership(self.whitened(points))[1]

    def propose(
        self,
        points: Array,
        step: Array | float,
        afresh: NDArray[np.bool_],
        random: np.random.Generator,
    ) -> tuple[Array, Array]:
        """A move of each point that is reversible for the mixture, and log q(old) - log q(new).

        Where `afresh`, it is a new draw. Elsewhere it is a Crank-Nicolson step of size s within a
        component that is drawn given the point (Grumitt, Karamanis and Seljak 2024, arXiv:2407.07781):

            x' = sqrt(1 - s^2) x + s sqrt(V) N(0, I),   V = (nu + |x|^2) / chi^2(nu + d)
        """
        count, dimensions = points.shape
        whitened = self.whitened(points)
        shares, log_density = self.membership(whitened)
        shares = np.where(afresh, self.weights[:, None], shares)
        chosen = (shares.cumsum(axis=0)[:-1] < random.random(count)).sum(axis=0)
        start = whitened[chosen, np.arange(count)]
        start[afresh] = 0.0
        freedom = self.freedom + np.where(afresh, 0, dimensions)
        variance = (self.freedom + (start**2).sum(axis=1)) / random.chisquare(freedom)
        reach = np.where(afresh, 1.0, step) * np.sqrt(variance)
        kept = np.sqrt(1 - np.reshape(step, (-1, 1)) ** 2)
        moved = kept * start + reach[:, None] * random.standard_normal(points.shape)
        for component, (centre, root) in enumerate(zip(self.centres, self.roots, strict=True)):
            own = chosen == component
            moved[own] = centre + moved[own] @ root.T
        return moved, log_density - self.log_density(moved)


def _from_shares(points: Array, shares: Array) -> StudentMixture:
    """Each component takes the mean and covariance of its share of the points."""
    sizes = shares.sum(axis=1)
    centres = shares @ points / sizes[:, None]
    deviations = points - centres[:, None]
    scatter = (shares[:, :, None] * deviations).swapaxes(1, 2) @ deviations
    ridge = np.diag(RIDGE * points.var(axis=0) + SMALLEST_VARIANCE)
    roots = np.linalg.cholesky(scatter / sizes[:, None, None] + ridge)
    return StudentMixture(sizes / sizes.sum(), centres, roots)


def _clustered(points: Array, components: int, random: np.random.Generator) -> StudentMixture:
    """By expectation-maximisation from random centres. A component with too few points is dropped."""
    fewest = FEWEST_POINTS_A_DIMENSION * (points.shape[1] + 1)
    scaled = points / np.sqrt(points.var(axis=0) + SMALLEST_VARIANCE)
    seeds = random.choice(scaled, components, replace=False)
    nearest = ((scaled - seeds[:, None]) ** 2).sum(axis=2).argmin(axis=0)
    shares = np.eye(components)[:, nearest]
    for _ in range(EM_STEPS):
        sizes = shares.sum(axis=1)
        mixture = _from_shares(points, shares[sizes >= min(fewest, sizes.max())])
        shares = mixture.membership(mixture.whitened(points))[0]
    return mixture


def _akaike(mixture: StudentMixture, points: Array) -> float:
    """Akaike's criterion, 2 k - 2 log L, for k free numbers."""
    dimensions = points.shape[1]
    free_numbers = len(mixture.weights) * (dimensions + 1) * (dimensions + 2) / 2
    return float(2 * free_numbers - 2 * mixture.log_density(points).sum())


def fit(points: Array, random: np.random.Generator) -> StudentMixture:
    """With more components for as long as they pay. Copies of a point count once."""
    # A move changes every coordinate, so the first tells copies apart.
    points = points[np.unique(points[:, 0], return_index=True)[1]]
    count, dimensions = points.shape
    best = _from_shares(points, np.ones((1, count)))
    for components in COMPONENTS:
        # A covariance has some d^2 / 2 numbers to be estimated.
        if count < components * (dimensions + 1) * max(dimensions / 2, FEWEST_POINTS_A_DIMENSION):
            break
        candidate = _clustered(points, components, random)
        if _akaike(candidate, points) >= _akaike(best, points):
            break
        best = candidate
    return best
