"""What tests and benchmarks share: oracles, phantoms, and readers of what users read."""
