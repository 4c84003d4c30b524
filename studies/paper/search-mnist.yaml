# Looks for a recipe that beats the paper on MNIST, on a narrow network and a short schedule.
name: paper/search-mnist
dataset: mnist
architecture: {hidden: [400, 250], batch_norm: true}
training: {epochs: 24, optimizer: adam}
search:
  space:
    scheme: [gaussian, gaussian_dropout, random_dropout]
    noise.input: {low: 0.2, high: 0.7}
    noise.hidden: {low: 0, high: 0.6}
    training.learning_rate: {low: 0.001, high: 0.01, log: true}
  trials: 24
  generation: 6
  pruner: {reviews: [0.5, 0.75]}
