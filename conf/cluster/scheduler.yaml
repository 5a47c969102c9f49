# A Dask scheduler that already runs. Its workers need hemosim and must see `out`.
kind: scheduler
address: null
tls_ca_file: null
tls_cert: null
tls_key: null
patience_s: 60       # give up after this long with no workers
