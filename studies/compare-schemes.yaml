# Every scheme on one table, with three settings each, so that none wins by having more tries.
# Name the table with --set dataset=NAME.
name: compare-schemes
dataset: digits
architecture: {hidden: [64, 64]}
# Log loss tells epochs and cells apart on a few dozen rows, where errors tie.
training: {epochs: 60, batch_size: 32, optimizer: adam, learning_rate: 0.003, objective: loss}
folds: 5
grid:
  - {scheme: [none], training.weight_decay: [0, 0.001, 0.01]}
  - scheme: [dropout, dropconnect, gaussian_dropout, projection]
    noise.input,noise.hidden: [[0, 0.2], [0.1, 0.3], [0.2, 0.45]]
  # These rates have the same means.
  - scheme: [random_dropout, annealed_dropout]
    noise.input,noise.hidden: [[0, 0.4], [0.2, 0.6], [0.4, 0.9]]
  # These deviations give the same variances: sqrt(rate / (1 - rate)).
  - scheme: [gaussian, pgn]
    noise.input,noise.hidden: [[0, 0.5], [0.33, 0.65], [0.5, 0.9]]
