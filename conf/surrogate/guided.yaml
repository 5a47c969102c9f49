kind: guided
depth: 2
width: 64
batch: 512
learning_rate: 0.004
epochs: 150
