"""A network with parameters and outputs, solved in batches."""
