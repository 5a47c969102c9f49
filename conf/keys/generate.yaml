# @package _global_
out: runs/study
seed: 0
samples: 200_000
design: clinical     # or paper: Table 2 of Yuhn et al. (2022)
scheme: implicit     # or lax_wendroff, the slow reference
network: null        # an edited copy of our closed loop
block_size: null     # samples in one task and one chunk; 2048, or 16 for lax_wendroff
dry_run: false       # estimate core-hours and disk from a short pilot, and write nothing
