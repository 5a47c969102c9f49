"""The command line, its configuration, and running stages on Dask so that they can resume."""
