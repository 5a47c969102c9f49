# A site with CPU nodes only. Copy it, edit it, and pass cluster=slurm cluster.site=FILE.
account: my-project
partition: compute
interface: ib0
modules: [python/3.11]
workers: 16           # the most jobs at once
cores: 16
memory: 8GB
walltime: "00:30:00"
