"""A record's measured flows, and the signs that they are something else."""

from typing import Any, NamedTuple

from hemosim.cerebral import variables
from hemosim.io import cells
from uq.patients.patient import INFLOWS, VERTEBRALS, Stenosis, middle
from uq.patients.record import Record

# Chosen, in mL/min: flows this small, where nothing narrows the artery, are most likely in mL/s.
LEAST_OPEN_INFLOW = 10.0
LEAST_TOTAL_INFLOW = 100.0
# Chosen, in mL/min. Normal flows are about 250 in an ICA and 145 in the basilar and an MCA
# (Zarrinkoob et al. 2015, doi:10.1038/jcbfm.2014.241). Velocities and perfusions are mostly under these.
LEAST_LIKELY_INFLOW = 100.0
LEAST_LIKELY_MCA_FLOW = 80.0
# An MCA carries about twice the flow of another outlet, at about the same perfusion. Chosen between.
LEAST_MCA_TO_OTHER = 1.6
LIMITING_PERCENT = 50.0  # chosen: a milder stenosis hardly lowers its artery's flow

_IF_FLOWS = "If they are flows, write mL/min after each number"


class Flows(NamedTuple):
    modality: str | None
    by_artery: dict[str, Any]  # numbers, and under flow_ml_min directions too


def flows_of(record: Record, stenoses: dict[str, Stenosis]) -> tuple[Flows, Flows, Flows]:
    """The inflows, the outflows and the other flows."""
    inflow = _entered(record, "inflow")
    outflow = _entered(record, "outflow")
    flow = _with_vertebrals(record, inflow, _entered(record, "flow"))
    if inflow.by_artery and flow.modality and not inflow.modality:
        inflow = inflow._replace(modality=flow.modality)
        record.remarks.append(f"The inflows are taken as measured by {flow.modality} too.")
    _check_units(record, inflow.by_artery, stenoses)
    _check_inflows_are_flows(record, stenoses)
    _check_outflows_are_flows(record, "outflow", outflow.by_artery)
    _check_outflows_are_flows(record, "flow", flow.by_artery)
    if not (inflow.by_artery or flow.by_artery):
        modalities = {"inflow_ml_min.modality": inflow, "flow_ml_min.modality": flow}
        unused = [key for key, flows in modalities.items() if flows.modality]
        record.unused(unused, "no inflow is given")
    if outflow.modality and not outflow.by_artery:
        record.unused(["outflow_ml_min.modality"], "no outflow is given")
    return inflow, outflow, flow


def _entered(record: Record, kind: str) -> Flows:
    by_artery = record.under(f"{kind}_ml_min.")
    return Flows(by_artery.pop("modality", None), by_artery)


def _with_vertebrals(record: Record, inflow: Flows, flow: Flows) -> Flows:
    """Those among the inflows move to the other flows, and bring their modality."""
    moved = {name: inflow.by_artery.pop(name) for name in VERTEBRALS if name in inflow.by_artery}
    if not moved:
        return flow
    for name in moved:
        if name in flow.by_artery:
            record.fault(f"inflow_ml_min.{name}", f"is given under flow_ml_min.{name} too")
    modality = flow.modality or inflow.modality
    if inflow.modality not in (None, modality):
        record.remarks.append(f"The vertebral flows are taken as measured by {modality}.")
    elif flow.by_artery and modality != flow.modality:
        record.remarks.append(f"The other flows are taken as measured by {modality} too.")
    return Flows(modality, flow.by_artery | moved)


def _check_units(record: Record, inflow: dict[str, float], stenoses: dict[str, Stenosis]) -> None:
    narrowed = {f"{side[0]}_ica" for side in stenoses}
    for name, flow in inflow.items():
        if 0 < flow < LEAST_OPEN_INFLOW and name not in narrowed and record.clean("stenoses"):
            cause = f"{flow:g} mL/min is too low; is it in mL/s or L/min?"
            record.fault(f"inflow_ml_min.{name}", cause)
    total = sum(inflow.values())
    if len(inflow) == len(INFLOWS) and total < LEAST_TOTAL_INFLOW:
        cause = f"the inflows sum to {total:g} mL/min; are they in mL/s or L/min?"
        record.fault("inflow_ml_min.ba", cause)


def _numbers(record: Record, keys: list[str]) -> dict[str, float]:
    return {key: record.values[key] for key in keys if isinstance(record.values.get(key), float)}


def _has_units(record: Record, keys: list[str]) -> bool:
    numerals = (cells.numeral(record.texts[key]) for key in keys)
    return all(numeral and numeral.unit for numeral in numerals)


def _doubt(record: Record, flows: dict[str, float], others: str, is_sure: bool) -> None:
    """Low flows without their unit are refused if they are sure to be something else."""
    if _has_units(record, list(flows)):
        return
    listed = " and ".join(f"{flow:g}" for flow in flows.values())
    if is_sure:
        cause = f"{listed} mL/min are too low; are they {others}? {_IF_FLOWS}"
        record.fault(next(iter(flows)), cause)
    else:
        record.remarks.append(
            f"{listed} mL/min is low for {' and '.join(flows)}: check that the flows are not {others}."
        )


def _check_inflows_are_flows(record: Record, stenoses: dict[str, Stenosis]) -> None:
    """An open carotid makes up for a narrowed one, so it should carry more than usual."""
    limited = [
        f"{side[0]}_ica"
        for side, lesion in stenoses.items()
        if middle(lesion.ratio_percent or LIMITING_PERCENT) >= LIMITING_PERCENT
    ]
    open_arteries = [name for name in INFLOWS if name not in limited]
    keys = [f"inflow_ml_min.{name}" for name in open_arteries]
    keys += [f"flow_ml_min.{INFLOWS[name]}" for name in open_arteries]
    flows = _numbers(record, keys)
    has_carotid = any("_ica" in key for key in flows)
    if has_carotid and max(flows.values()) < LEAST_LIKELY_INFLOW and record.clean("stenoses"):
        _doubt(record, flows, "velocities in cm/s", is_sure=len(flows) > 1)


def _check_outflows_are_flows(record: Record, kind: str, by_artery: dict[str, Any]) -> None:
    keys = [f"{kind}_ml_min.{name}" for name in variables.OUTLETS if name in by_artery]
    middles = _numbers(record, [key for key in keys if key.endswith("mca")])
    others = _numbers(record, [key for key in keys if not key.endswith("mca")])
    highest = max(middles.values(), default=LEAST_LIKELY_MCA_FLOW)
    if highest >= LEAST_LIKELY_MCA_FLOW:
        return
    in_proportion = bool(others) and highest >= LEAST_MCA_TO_OTHER * max(others.values())
    is_sure = len(middles) > 1 and not in_proportion
    _doubt(record, middles, "perfusions in mL/100 g/min or velocities in cm/s", is_sure)
