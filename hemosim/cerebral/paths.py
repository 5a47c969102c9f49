"""The paths that the paper's network lacks, and lesions beyond its two stenoses.

    leptomeningeal  a link from the bed of each ACA and PCA to that of the MCA on its side
    ophthalmic      a link from each carotid's fork to the end of its internal carotid. It stands
                    for the collateral route alone, without the eye's own 10 mL/min
    cerebellar      an outlet at each end of the basilar artery: the lower for the PICAs, the upper
                    for the AICAs and SCAs
    lesions         a stenosis at the start of any of the 22 arteries

Each is set by one of `variables.PATH_INPUTS`. With all of them at 0 it is the paper's model.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hemosim.anatomy import Anatomy
from hemosim.cerebral import variables
from hemosim.errors import InputError
from hemosim.network import Array, Link, Network, Outlet, Terminal
from hemosim.physics import stenosis

SHUT_RESISTANCE = 1e9  # chosen: it passes nothing, and is finite [mmHg s/mL]
# The cerebellar Windkessels have the R1 / R and the R C of the circle's, and a like inertance.
PROXIMAL_SHARE = 0.2
TIME_CONSTANT = 1.17  # s
INERTANCE = 0.04  # mmHg s^2/mL
# Chosen so that a shut one stores next to no blood, and does not shorten an explicit scheme's step.
LEAST_COMPLIANCE = 1e-4  # mL/mmHg
MOST_DISTAL_RESISTANCE = 300.0  # mmHg s/mL; the rest of a higher resistance goes into R1
DRAWN_COMPLIANCE = 0.01  # mL/mmHg: a typical one, which the steady circuit takes for all

LINKS = len(variables.LINKED_PATHS)  # they are the last of a network's links
OUTLETS = len(variables.CEREBELLAR_BEDS)  # and these the last of its outlets


def circle_outlets(network: Network) -> list[int]:
    """Where the six outlets of the circle of Willis are among the network's."""
    terminals = [network.names[outlet.vessel] for outlet in network.outlets]
    if missing := [name for name in variables.OUTLETS if name not in terminals]:
        raise InputError(f"{network.source}: the cerebral model needs an outlet on {missing[0]}")
    return [terminals.index(name) for name in variables.OUTLETS]


def bed_outlets(with_paths: Network) -> list[int]:
    """Where `variables.BEDS` are among the outlets."""
    count = len(with_paths.outlets)
    return [*circle_outlets(with_paths), *range(count - OUTLETS, count)]


@lru_cache(maxsize=4)
def add_paths(network: Network) -> Network:
    """The network with every path, each of them shut."""
    outlets = dict(zip(variables.OUTLETS, circle_outlets(network), strict=True))
    if bare := [name for name, index in outlets.items() if not network.outlets[index].compliance]:
        raise InputError(
            f"{network.source}: leptomeningeal paths need a compliance in the outlet of {bare[0]}; "
            "give it one, or use design=clinical and method=paper"
        )

    def place(name: str) -> Terminal:
        if name in outlets:
            return Terminal(outlets[name], is_bed=True)
        return Terminal(network.vessels[network.index(name)].end, is_bed=False)

    links = [
        Link(name, place(source), place(target), SHUT_RESISTANCE)
        for name, (source, target) in variables.LINKED_PATHS.items()
    ]
    basilar = network.index("ba")
    ends = network.vessels[basilar].start, network.vessels[basilar].end
    drain = network.outlets[outlets[variables.OUTLETS[0]]].drain
    cerebellar = [
        Outlet(basilar, node, SHUT_RESISTANCE, PROXIMAL_SHARE, DRAWN_COMPLIANCE, INERTANCE, drain)
        for node in ends
    ]
    return replace(network, links=(*network.links, *links), outlets=(*network.outlets, *cerebellar))


def _per_sample(anatomy: Anatomy, field: str, last: Array) -> Array:
    """A field with a row for each sample, and these values in its last columns."""
    drawn = getattr(anatomy, field)[:, : -last.shape[1]]
    return np.hstack([np.broadcast_to(drawn, (len(last), drawn.shape[1])), last])


def open_paths(anatomy: Anatomy, inputs: Array) -> Anatomy:
    """Lay the path inputs over an anatomy of `add_paths`, which has the first 60 already."""
    resistance = 1 / np.maximum(inputs[:, variables.CONDUCTANCES], 1 / SHUT_RESISTANCE)
    of_links, of_beds = np.split(resistance, [LINKS], axis=1)
    proximal_share = np.maximum(PROXIMAL_SHARE, 1 - MOST_DISTAL_RESISTANCE / of_beds)
    compliance = np.maximum(TIME_CONSTANT / of_beds, LEAST_COMPLIANCE)
    opened = replace(
        anatomy,
        link_resistance=_per_sample(anatomy, "link_resistance", of_links),
        outlet_resistance=_per_sample(anatomy, "outlet_resistance", of_beds),
        outlet_scale=_per_sample(anatomy, "outlet_scale", np.ones_like(of_beds)),
        outlet_proximal_share=_per_sample(anatomy, "outlet_proximal_share", proximal_share),
        outlet_compliance=_per_sample(anatomy, "outlet_compliance", compliance),
    )
    return _with_lesions(opened, inputs[:, variables.LESIONS] / 100)


def _with_lesions(anatomy: Anatomy, ratio: Array) -> Anatomy:
    """A lesion in a cervical carotid is in series with the stenosis that it has already."""
    arteries = [anatomy.network.index(name) for name in variables.ARTERIES]
    radius = anatomy.radius_start[:, arteries]
    resistance, loss, inertance = stenosis.usual_lesion(
        radius, ratio, anatomy.viscosity, anatomy.density
    )
    inertance = np.where(ratio > 0, inertance, 0.0)
    resistance[:, variables.CAROTID_DIAMETERS] += anatomy.stenosis_resistance
    loss[:, variables.CAROTID_DIAMETERS] += anatomy.stenosis_loss
    inertance[:, variables.CAROTID_DIAMETERS] += anatomy.stenosis_inertance
    return replace(
        anatomy,
        stenosed=tuple(arteries),
        stenosis_resistance=resistance,
        stenosis_loss=loss,
        stenosis_inertance=inertance,
    )
