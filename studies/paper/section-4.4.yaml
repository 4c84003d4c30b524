# Rectified tanh and binary inference, with a control for random dropout: plain dropout at its mean rate.
name: paper/section-4.4
architecture: {hidden: [2500, 1250], activation: rectified_tanh}
training: {epochs: 501, refit_epochs: 150}
inference: [binary]
grid:
  - dataset: [mnist]
    scheme,noise.input,noise.hidden,training.learning_rate:
      - [dropout, 0.2, 0.5, 0.025]
      - [random_dropout, 0.5, 0.5, 0.05]
      - [dropout, 0.25, 0.25, 0.05]
  - dataset: [{name: cifar10, pca: 800}]
    scheme,noise.input,noise.hidden,training.learning_rate:
      - [dropout, 0.2, 0.5, 0.02]
      - [random_dropout, 0.5, 0.5, 0.02]
      - [dropout, 0.25, 0.25, 0.02]
seeds: 5
