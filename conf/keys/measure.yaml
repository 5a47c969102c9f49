# @package _global_
out: runs/measured
labels: null         # a NIfTI label map (TopCoW or TopBrain), or a folder of them
perfusion: null      # or: a folder with a folder of perfusion maps for each subject
groups: null         # a table of id and group columns, to compare prevalences
voxel_mm: null       # replaces a missing or wrong voxel size
numbering: null      # for an ambiguous map: topcow, topcow_13, topbrain_ct, topbrain_mr or topaneu
