# The best of the grid in Yuhn et al. (2022). Their stopping rule ends training; epochs is a cap.
kind: paper
depth: 7
width: 200
batch: 3000
learning_rate: 0.00316228
epochs: 10_000
