# Table 1 of Konda et al., and the control that it lacks: projection with no steps.
name: paper/table-1
architecture: {hidden: [2500, 1250]}
noise: {input: 0.2}
training: {epochs: 501, refit_epochs: 150}
grid:
  - dataset: [mnist]
    scheme,noise.hidden,training.learning_rate:
      - [dropout, 0, 0.05]
      - [dropout, 0.5, 0.05]
      - [{name: projection, steps: 0}, 0.5, 0.1]
      - [projection, 0.5, 0.05]
  - dataset: [{name: cifar10, pca: 800}]
    scheme,noise.hidden,training.learning_rate:
      - [dropout, 0, 0.02]
      - [dropout, 0.5, 0.02]
      - [{name: projection, steps: 0}, 0.5, 0.01]
      - [projection, 0.5, 0.02]
seeds: 5
