# Sparsity against random dropout, whose trials figure-2 shares, and against Gaussian input noise.
name: paper/figure-3
architecture: {hidden: [2500, 1250]}
scheme: dropout
noise: {input: 0.2, hidden: 0.5}
training: {epochs: 501, refit_epochs: 150}
grid:
  - dataset,training.learning_rate: [[mnist, 0.05], [{name: cifar10, pca: 800}, 0.02]]
    architecture.hidden.1: [625, 1250, 2500]
    scheme: [random_dropout]
    noise.input,noise.hidden: {from: 0, to: 0.8, step: 0.1}
  - dataset,training.learning_rate: [[mnist, 0.05]]
    scheme,noise.hidden: [[gaussian, 0]]
    noise.input: [0, 0.2, 0.4, 0.6]
seeds: 3
