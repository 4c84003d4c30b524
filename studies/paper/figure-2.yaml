# Test error against dropout and random dropout. The last grid is a control: dropout at random dropout's mean rate.
name: paper/figure-2
architecture: {hidden: [2500, 1250]}
scheme: dropout
noise: {input: 0.2, hidden: 0.5}
training: {epochs: 501, refit_epochs: 150}
grid:
  - dataset,training.learning_rate: &data [[mnist, 0.05], [{name: cifar10, pca: 800}, 0.02]]
    architecture.hidden.1: &widths [625, 1250, 2500]
    noise.input: {from: 0, to: 0.7, step: 0.1}
  - dataset,training.learning_rate: *data
    architecture.hidden.1: *widths
    noise.hidden: {from: 0, to: 0.7, step: 0.1}
  - dataset,training.learning_rate: *data
    architecture.hidden.1: *widths
    scheme: [random_dropout]
    noise.input,noise.hidden: {from: 0, to: 0.8, step: 0.1}
  - dataset,training.learning_rate: *data
    architecture.hidden.1: *widths
    noise.input,noise.hidden: {from: 0.1, to: 0.4, step: 0.1}
seeds: 3
