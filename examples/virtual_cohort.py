"""A virtual cohort of patients with a left carotid stenosis, for `hemosim explain`.

    python examples/virtual_cohort.py cohort.csv
    hemosim explain table=cohort.csv target=hyperperfusion repeats=10 out=runs/virtual

Nobody here is real. Each row is one draw from the population ranges that stand in for unmeasured
arteries and flows, with a stenosis of about 50 % or more. Draws that cannot be calibrated are left out.
"""

import sys
from pathlib import Path

import numpy as np

import hemosim
import surrogate
from hemosim.io.tables import write_table
from uq.patients.paper import propagation
from uq.patients.paper.operation import Operation
from uq.patients.paper.uncertainty import Uncertainty
from uq.patients.patient import Patient, Stenosis
from uq.patients.predictors import Solver, WithSolverFallback
from uq.patients.surgery import THRESHOLD_PERCENT, mca

DRAWS = 1000

population = Patient(
    id="population",
    age=70,
    mean_arterial_pressure_mmhg=100,
    pixel_mm=0.5,  # spreads the throat over 0.2 to 2.2 mm
    operated_side="left",
    diameters_mm={},
    lengths_mm={},
    stenoses={"left": Stenosis(throat_mm=1.2, distal_mm=4.5)},
    inflow_modality=None,
    inflow_ml_min={},
    outflow_modality=None,
    outflow_ml_min={},
    observed_increase_percent=None,
    notes="",
)
network = hemosim.load_network()
uncertainty = Uncertainty(population, network.viscosity)
model = WithSolverFallback(surrogate.load(), Solver(network))
draws = propagation.propagate(Operation(uncertainty, model), DRAWS, "random", seed=0)
doubled = draws.outcomes.increase[:, mca("left")] > THRESHOLD_PERCENT
table = np.column_stack([draws.values, doubled])[draws.outcomes.matched]
columns = [quantity.name for quantity in uncertainty.drawn]
write_table(Path(sys.argv[1]), [*columns, "hyperperfusion"], table)
print(f"{len(table)} of {DRAWS} could be calibrated, and flow doubles in {table[:, -1].sum():.0f}")
