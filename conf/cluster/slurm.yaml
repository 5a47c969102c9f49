kind: slurm
site: null           # a YAML file with any of the keys below; the command line overrides it
workers: 2           # the most worker jobs at once
cores: 1             # tasks at once in each: threads, or for `study` a process each
memory: 4GB
walltime: "01:00:00"
lifetime_s: null     # a worker retires after this; by default 90 % of the walltime
account: null
partition: null
interface: ${oc.env:HEMOSIM_INTERFACE,null}  # the network that scheduler and workers talk over, like ib0
modules: []
prologue: []         # shell lines, run before a worker or driver starts
sbatch_options: []   # like --qos=long
gpu_partition: null  # training and search go here
gpu_gres: gpu:1
gpu_workers: 1
gpu_memory: 8GB
trials_per_gpu: 4
driver_walltime: "04:00:00"
driver_memory: 4GB
poll_s: 5            # how often squeue is asked
