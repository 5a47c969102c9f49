# @package _global_
out: runs/restenosis-${scenario}
scenario: 1          # the endothelium is 59 % back by day 3; or 2: it recovers evenly
samples: 960         # runs, in groups of 8
seed: 0
dry_run: false       # estimate core-hours and disk from a short pilot, and write nothing
