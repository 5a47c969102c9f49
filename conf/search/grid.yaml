# The 256 combinations of Yuhn et al. (2022). The best is then trained on the full budget.
kind: grid
depth: [5, 7, 10, 13]
width: [50, 100, 200, 400]
batch: [300, 1000, 3000, 10000]
learning_rate: [0.001, 0.00316228, 0.01, 0.0316228]
epochs: null         # of a trial; by default surrogate.epochs
samples: null        # training samples of a trial; by default all
