"""A patient's risk of hyperperfusion: from their file to their report."""
