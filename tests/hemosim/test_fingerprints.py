"""Fingerprints change with every quantity of a network, and not with how it is stored."""

import copy
from dataclasses import dataclass, fields, is_dataclass, replace

import numpy as np
import pytest

import hemosim
from hemosim.anatomy import as_drawn
from hemosim.cerebral import variables
from hemosim.formats import CLOSED_LOOP, parse_network
from hemosim.network import Inflow, Inlet, Link, Stenosis, Terminal, Vessel

IN_RELEASE_0_1_0 = "52ae47f95fe34785"
NOT_PHYSICS = {"source", "notes", "tolerance", "max_beats"}


def test_the_built_in_network_keeps_its_fingerprints(network):
    """Users' data sets and models hold these. A change here orphans them."""
    assert network.fingerprint == "d64ac5c9e45f90c2"
    assert network.has_fingerprint(IN_RELEASE_0_1_0)
    assert not network.has_fingerprint(None)


def each_changed(value, place=""):
    """Copies of `value` with one quantity changed, for every field that its classes have."""
    if is_dataclass(value):
        for name in {field.name for field in fields(value)} - NOT_PHYSICS:
            for where, changed in each_changed(getattr(value, name), f"{place}.{name}"):
                other = copy.copy(value)
                vars(other).pop("fingerprint", None)
                vars(other)[name] = changed
                yield where, other
    elif isinstance(value, tuple):
        build = getattr(value, "_make", tuple)
        for index, item in enumerate(value[:1] if value and is_dataclass(value[0]) else value):
            for where, changed in each_changed(item, f"{place}[{index}]"):
                yield where, build([*value[:index], changed, *value[index + 1 :]])
    elif isinstance(value, bool):
        yield place, not value
    elif isinstance(value, str):
        yield place, value + "x"
    elif value is not None:
        yield place, value + 1
    elif place not in (".loop", ".inflow"):
        yield place, 0.5


def test_every_quantity_of_a_closed_loop_counts_in_both_fingerprints(network):
    changed = dict(each_changed(network))
    assert {".viscosity", ".vessels[0].wall[5]", ".loop.connections[0].valve"} <= set(changed)
    for stored in (network.fingerprint, IN_RELEASE_0_1_0):
        assert [place for place, other in changed.items() if other.has_fingerprint(stored)] == []


def test_every_quantity_of_a_stenosis_and_of_a_link_counts(network):
    lesion = Stenosis("one", vessel=3, position=0.5, length=1.0, ratio=0.5, kt=1.52)
    link = Link("two", Terminal(3, False), Terminal(7, False), resistance=10.0)
    lesions = [lesion, *(other for _, other in each_changed(lesion))]
    links = [link, *(other for _, other in each_changed(link))]
    networks = [replace(network, stenoses=(each,)) for each in lesions]
    networks += [replace(network, links=(each,)) for each in links]
    assert len({each.fingerprint for each in [network, *networks]}) == len(networks) + 1 > 12
    assert not any(each.has_fingerprint(IN_RELEASE_0_1_0) for each in networks)


def test_every_quantity_of_an_inflow_counts(network):
    inflow = Inflow((Inlet(0, (0.0, 1.0), (5.0, 5.0)),), max_beats=10, tolerance=0.0)
    others = [other for _, other in each_changed(inflow)] + [replace(inflow, max_beats=1)]
    networks = [replace(network, loop=None, inflow=each) for each in [inflow, *others]]
    assert len({each.fingerprint for each in networks}) == len(networks) == 7


def test_a_new_field_another_class_name_or_a_number_s_type_changes_nothing(network):
    @dataclass(frozen=True)
    class Artery(Vessel):
        stenosis: float = 0.0

    vessels = tuple(Artery(**vars(vessel)) for vessel in network.vessels)
    assert replace(network, vessels=vessels).has_fingerprint(IN_RELEASE_0_1_0)
    assert replace(network, vessels=vessels).fingerprint == network.fingerprint
    for period in (1, np.float64(1)):
        assert replace(network, period=period).fingerprint == network.fingerprint


def test_an_old_fingerprint_is_known_for_numbers_with_every_digit():
    """The value is what release 0.1.0 gave for this file."""
    text = CLOSED_LOOP.read_text()
    for old, new in {
        "viscosity_pa_s: 0.0047": "viscosity_pa_s: 0.005821770123928725",
        "density_kg_m3: 1060": "density_kg_m3: 980.9360141291611",
        "max_wave_speed_m_s: 35": "max_wave_speed_m_s: 22.45841143617168",
        "rate_per_min: 60": "rate_per_min: 46.07429630935439",
        "friction_factor: 22": "friction_factor: 25.891945262405994",
    }.items():
        text = text.replace(old, new)
    assert parse_network(text, CLOSED_LOOP).has_fingerprint("b456ee58c1d39bf0")


@pytest.mark.parametrize(
    ("name", "factor", "old", "new"),
    [
        ("viscosity", 2, "viscosity_pa_s: 0.0047", "viscosity_pa_s: 0.0094"),
        ("density", 1.25, "density_kg_m3: 1060", "density_kg_m3: 1325"),
        ("period", 0.75, "rate_per_min: 60", "rate_per_min: 80"),
    ],
)
def test_replacing_a_quantity_is_editing_the_file(network, edited_network, name, factor, old, new):
    inputs = variables.typical_inputs()
    inputs[[variables.AGE, variables.flow_of("acoa")]] = 90, 0.3  # stiff enough to reach the cap
    replaced = replace(network, **{name: factor * getattr(network, name)})
    edited = hemosim.load_network(edited_network(old, new))
    outputs = hemosim.solve(inputs, replaced).outputs
    np.testing.assert_allclose(outputs, hemosim.solve(inputs, edited).outputs, atol=0.01)
    np.testing.assert_allclose(as_drawn(replaced).max_stiffness, as_drawn(edited).max_stiffness)
    assert np.abs(outputs - hemosim.solve(inputs).outputs).max() > 0.3
