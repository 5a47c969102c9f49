# @package _global_
out: runs/simulation
network: null        # an openBF or jaxFlowSim file, or an edited copy of our closed loop
patient: null        # match this patient's flows and mean pressure; before and after surgery
data: null           # with `sample`: replay a run of this data set
sample: null
attempt: null        # a rejected attempt, as listed in rejected.csv; by default the accepted one
scheme: implicit     # or lax_wendroff
steps: null          # time steps a beat; by default refined until the error is under 2 %
cell_ms: null        # the time a pulse wave takes to cross a cell
