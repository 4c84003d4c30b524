# Every built-in scheme at two levels, against no noise. Needs no download.
name: digits-schemes
dataset: {name: digits, train_size: 300}
architecture: {hidden: [128, 128]}
training: {epochs: 60, batch_size: 25, learning_rate: 0.05}
grid:
  scheme: [none, dropout, random_dropout, annealed_dropout, dropconnect, gaussian, gaussian_dropout, pgn, projection]
  noise.input,noise.hidden: [[0.1, 0.2], [0.2, 0.5]]
seeds: 3
