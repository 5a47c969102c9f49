"""The head as Yuhn et al. (2022) pose it: 60 inputs, 45 outputs, their designs, and a steady model."""
