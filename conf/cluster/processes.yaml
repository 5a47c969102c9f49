kind: processes
workers: null        # by default, one for each core
trials_per_gpu: 4
