"""One beat of the default scheme: linearly implicit BDF2 on a single graph.

Nodes hold the total pressure H = P + rho U^2/2, so a junction of any degree is just a node. A cell
of a vessel joins two nodes and holds a velocity and a volume. With coefficients extrapolated from
the last two steps, each flow is linear in the corrections x to the extrapolated H, and a step is
one sparse symmetric solve for x. It balances the flows [mL/s] at every node:

    shunt x + sum over its edges of conductance (x - x_neighbour) = source

`predict_*` set each state and its `_step` to what they would be with x = 0, and add their part to
this system. `correct_*` add the part that is proportional to x. Volumes are stored as linearised,
which conserves blood to rounding; solving for corrections makes single precision enough.
"""

from hemosim.numerics import elimination
from hemosim.numerics.anderson import Mixer
from hemosim.numerics.jit import Kernel, inline
from hemosim.numerics.lanes import full_like, row
from hemosim.numerics.periodic import Stream, settle
from hemosim.schemes.implicit import lumped, outlets, probes, vessels
from hemosim.schemes.implicit.system import ImplicitSystem


@inline
def _predict_nodes(system: ImplicitSystem, step: int) -> None:
    """H = H*, and an empty system but for the prescribed inflows."""
    for i in range(len(system.nodes)):
        node = row(system.nodes, i)
        node.head += system.clock.step_ratio[step] * node.head_step
        zero = full_like(node.head, 0.0)
        node.shunt = zero
        node.source = zero
    for i in range(len(system.inlet_nodes)):
        inlet = row(system.nodes, system.inlet_nodes[i, 0])
        inlet.source += row(system.forcing, step * system.channels + i).value


@inline
def _correct_nodes(system: ImplicitSystem, step: int) -> None:
    """H = H* + x."""
    for i in range(len(system.nodes)):
        node = row(system.nodes, i)
        node.head += node.source
        node.head_step = system.clock.step_ratio[step] * node.head_step + node.source


@inline
def beat(system: ImplicitSystem) -> None:
    """Advance every lane by one period, and leave its means over that period."""
    for i in range(len(system.means)):
        mean = row(system.means, i)
        mean.value = full_like(mean.value, 0.0)
    for step in range(len(system.clock.new)):
        _predict_nodes(system, step)
        vessels.predict_cells(system, step)
        # Valves read the shunts and sources of their chambers, so compartments go before links.
        lumped.predict_compartments(system, step)
        lumped.predict_links(system, step)
        outlets.predict_outlets(system, step)
        elimination.solve(system.order, system.nodes, system.edges)
        outlets.correct_outlets(system, step)
        lumped.correct_compartments(system)
        lumped.correct_links(system)
        vessels.correct_cells(system)
        _correct_nodes(system, step)
        probes.observe(system, step)


@Kernel
def run(system: ImplicitSystem, stream: Stream, mixer: Mixer) -> None:
    settle(beat, system, stream, mixer)
