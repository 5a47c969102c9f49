# @package _global_
out: runs/simulator
simulator: null      # a YAML file that names a Python function and the ranges of its inputs
samples: 4096        # runs, in groups of 2n + 2 for n inputs
seed: 0
dry_run: false       # estimate core-hours and disk from a short pilot, and write nothing
