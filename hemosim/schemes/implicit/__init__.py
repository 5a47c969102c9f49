"""The default scheme: linearly implicit BDF2 on one graph of nodes and cells."""
