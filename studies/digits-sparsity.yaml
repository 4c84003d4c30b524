# Does a layer grow sparser with more noise? One sweep of the input rate, and one of the hidden rate. Needs no download.
name: digits-sparsity
dataset: digits
architecture: {hidden: [128, 128]}
scheme: dropout
training: {epochs: 50, batch_size: 32}
grid:
  - noise.input: {from: 0, to: 0.6, step: 0.1}
  - noise.hidden: {from: 0, to: 0.6, step: 0.1}
seeds: 3
