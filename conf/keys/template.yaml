# @package _global_
out: templates
