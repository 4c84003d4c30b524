# Do shorter arcs, and so more clusters, give a sparser code?
name: paper/figure-1
dataset: arcs
architecture: {hidden: [12]}
training: {epochs: 501, learning_rate: 0.1}
grid:
  dataset.train_size: [5000, 1000]
  dataset.arc_length: [25, 50, 100, 150, 300, 500, 750, 1500]
seeds: 10
