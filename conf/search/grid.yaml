# Every combination of these lists. The best is then trained on the full budget.
kind: grid
depth: null          # by default four values of each, to suit the surrogate: see docs/surrogate.md
width: null
batch: null
learning_rate: null
epochs: null         # of a trial; by default surrogate.epochs
samples: null        # training samples of a trial; by default all
