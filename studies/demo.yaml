# How much dropout suits a network that sees only 200 handwritten digits? Needs no download.
name: demo
dataset: {name: digits, train_size: 200}
architecture: {hidden: [128, 128]}
scheme: dropout
training: {epochs: 100, batch_size: 25, learning_rate: 0.05}
grid:
  noise.input: [0, 0.2, 0.6]
  noise.hidden: [0, 0.5]
seeds: 3
