# @package _global_
out: runs/study
