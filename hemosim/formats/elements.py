"""Stenoses and lumped links, as our network files and problems declare them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from hemosim import units
from hemosim.errors import InputError, suggestion
from hemosim.formats.sizes import plausible
from hemosim.io.schema import Strict, validated
from hemosim.network import Link, Network, Stenosis, Terminal, check
from hemosim.physics.stenosis import DEFAULT_LENGTH_MM, KT_DEFAULT

MAX_ELEMENTS = 1000  # of each kind


class StenosisKeys(Strict):
    """`position` is that of its middle, as a share of the vessel's length."""

    vessel: str
    position: Annotated[float, Field(ge=0, le=1)] = 0.5
    length_mm: Annotated[float, plausible(0.1, 1000, "mm")] = DEFAULT_LENGTH_MM
    ratio_percent: Annotated[float, Field(ge=0, le=100)]
    kt: Annotated[float, Field(ge=0, le=10)] = KT_DEFAULT


class LinkKeys(Strict):
    """Each end is a node's number, VESSEL@0 or VESSEL@1, or outlets.VESSEL for that outlet's bed."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    between: tuple[str, str]
    resistance: Annotated[float, plausible(1e-4, 1e12, "mmHg s/mL")]
    inertance: Annotated[float, plausible(0, 1e3, "mmHg s2/mL")] = 0.0


class ElementKeys(Strict):
    stenoses: Annotated[dict[str, StenosisKeys], Field(max_length=MAX_ELEMENTS)] = {}
    links: Annotated[dict[str, LinkKeys], Field(max_length=MAX_ELEMENTS)] = {}


def with_elements(
    network: Network, declared: ElementKeys | Mapping[str, object], source: str | Path
) -> Network:
    """The network with these elements beside its own."""
    keys = (
        declared if isinstance(declared, ElementKeys) else validated(ElementKeys, declared, source)
    )
    if not (keys.stenoses or keys.links):
        return network
    stenoses = list(network.stenoses)
    links = list(network.links)
    for name, stenosis in keys.stenoses.items():
        stenoses.append(_stenosis(name, stenosis, network, f"{source}: stenoses.{name}"))
    for name, link in keys.links.items():
        links.append(_link(name, link, network, f"{source}: links.{name}"))
    for kind, elements in (("stenoses", stenoses), ("links", links)):
        names = [element.name for element in elements]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"{source}: {kind}.{twice[0]}: the network has one of this name too")
    for one, other in combinations(stenoses, 2):
        apart = abs(one.position - other.position) * network.vessels[one.vessel].length
        if one.vessel == other.vessel and apart < (one.length + other.length) / 2 - 1e-9:
            raise InputError(f"{source}: stenoses.{other.name}: overlaps {one.name}")
    return check(replace(network, stenoses=tuple(stenoses), links=tuple(links)))


def _vessel(name: str, network: Network, place: str) -> int:
    if name not in network.names:
        hint = suggestion(name, network.names)
        raise InputError(f"{place}: the network has no vessel {name}{hint}")
    return network.names.index(name)


def _stenosis(name: str, keys: StenosisKeys, network: Network, place: str) -> Stenosis:
    vessel = _vessel(keys.vessel, network, f"{place}.vessel")
    vessel_mm = network.vessels[vessel].length / units.MM
    if keys.length_mm > vessel_mm * (1 + 1e-9):
        raise InputError(
            f"{place}.length_mm: {keys.length_mm:g} is more than the {vessel_mm:.3g} mm of {keys.vessel}"
        )
    if 0 < keys.ratio_percent < 1:
        raise InputError(f"{place}.ratio_percent: looks like a fraction; give per cent")
    # The whole lesion lies in its vessel, so at position 0 it starts where the vessel does.
    half = keys.length_mm / vessel_mm / 2
    position = min(max(keys.position, half), 1 - half)
    length = keys.length_mm * units.MM
    return Stenosis(name, vessel, position, length, keys.ratio_percent / 100, keys.kt)


def _link(name: str, keys: LinkKeys, network: Network, place: str) -> Link:
    source, target = (_terminal(end, network, f"{place}.between") for end in keys.between)
    if source == target:
        raise InputError(f"{place}.between: both ends are the same place")
    return Link(name, source, target, keys.resistance, keys.inertance)


def _terminal(text: str, network: Network, place: str) -> Terminal:
    if text.startswith("outlets."):
        vessel = _vessel(text.removeprefix("outlets."), network, place)
        for index, outlet in enumerate(network.outlets):
            if outlet.vessel == vessel and outlet.compliance > 0:
                return Terminal(index, is_bed=True)
        raise InputError(f"{place}: {text} is no Windkessel with a compliance, so it has no bed")
    if end := re.fullmatch(r"(?P<vessel>.+)@(?P<share>[01])(\.0*)?", text):
        drawn = network.vessels[_vessel(end["vessel"], network, place)]
        node = drawn.end if end["share"] == "1" else drawn.start
    elif re.fullmatch(r"-?\d{1,9}", text) and int(text) in network.nodes:
        node = int(text)
    else:
        raise InputError(
            f"{place}: {text[:40]!r} is not the number of a node, VESSEL@0, VESSEL@1 or outlets.VESSEL"
        )
    reflecting = [outlet.node for outlet in network.outlets if outlet.reflection is not None]
    if node in reflecting or (network.loop and node == network.loop.root):
        raise InputError(f"{place}: no link can join the aortic root or a reflecting outlet")
    return Terminal(node, is_bed=False)
