# @package _global_
out: runs/study
seed: 0
data: null           # a data set; by default the one in `out`
sizes: []            # also train on this many samples, for the report: [1000,10000]
