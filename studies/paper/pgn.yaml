# Section 7.3. Its input noise of "variance 0.2" may be a deviation of 0.2 or of 0.447, so both are run.
name: paper/pgn
dataset: mnist
architecture: {hidden: [2500, 1250]}
scheme: pgn
noise: {hidden: 1}
training: {epochs: 501, refit_epochs: 150}
grid:
  noise.input,training.learning_rate: [[0.2, 0.05], [0.447, 0.05]]
seeds: 5
