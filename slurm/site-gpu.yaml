# A site where training and search go to GPU jobs. Pass cluster=slurm cluster.site=FILE.
account: my-project
partition: compute
interface: ib0
modules: [python/3.11, cuda/12.6]
prologue:
  - export HEMOSIM_CACHE=$TMPDIR/hemosim   # compile on each node, off the shared file system
sbatch_options: [--qos=normal]
workers: 16
cores: 16
memory: 8GB
walltime: "01:00:00"
gpu_partition: gpu
gpu_account: my-gpu-project
gpu_gres: gpu:1
gpu_workers: 4
trials_per_gpu: 4
driver_partition: service
driver_walltime: "12:00:00"
