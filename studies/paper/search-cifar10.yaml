# Looks for a recipe that beats the paper on CIFAR-10, on a narrow network and a short schedule.
name: paper/search-cifar10
dataset: {name: cifar10}
architecture: {hidden: [400, 400, 400], batch_norm: true}
training: {epochs: 20, optimizer: adam}
search:
  space:
    scheme: [dropout, gaussian, gaussian_dropout, random_dropout]
    dataset.pca: [200, 400]
    noise.input: {low: 0, high: 0.4}
    noise.hidden: {low: 0.05, high: 0.5}
    training.learning_rate: {low: 0.001, high: 0.01, log: true}
  trials: 24
  generation: 6
  pruner: {reviews: [0.5, 0.75]}
