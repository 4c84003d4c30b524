# How much dropout suits a network that sees only 100 handwritten digits? Needs no download.
name: demo
dataset: {name: digits, train_size: 100}
architecture: {hidden: [256, 256]}
scheme: dropout
training: {epochs: 100, batch_size: 25, learning_rate: 0.05}
grid:
  noise.input: [0, 0.1, 0.6]
  noise.hidden: [0, 0.5]
seeds: 4
