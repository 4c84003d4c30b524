# How does the gain from dropout change with the amount of data? Needs no download.
name: digits-train-size
dataset: digits
architecture: {hidden: [128, 128]}
noise: {input: 0.1, hidden: 0.3}
training: {epochs: 100, batch_size: 25, learning_rate: 0.05}
grid:
  dataset.train_size: [50, 100, 200, 400, 800]
  scheme: [none, dropout]
seeds: 4
