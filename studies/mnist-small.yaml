# Input and hidden dropout on a tenth of MNIST's training split.
name: mnist-small
dataset: {name: mnist, train_size: 5000}
architecture: {hidden: [600, 300]}
scheme: dropout
training: {epochs: 30, learning_rate: 0.05}
grid:
  noise.input: [0, 0.2]
  noise.hidden: [0, 0.5]
seeds: 2
