# The MNIST table of Wan et al. Its stepped schedule is a linear one here.
name: paper/wan
dataset: mnist
architecture: {hidden: [800, 800]}
noise: {hidden: 0.5}
training: {epochs: 1500, batch_size: 128}
inference: [sampling]
grid:
  architecture.activation,scheme,training.learning_rate:
    - [relu, none, 0.1]
    - [relu, dropout, 0.025]
    - [relu, &dropconnect {name: dropconnect, mask_bias: true}, 0.05]
    - [sigmoid, none, 0.2]
    - [sigmoid, dropout, 0.4]
    - [sigmoid, *dropconnect, 0.2]
    - [tanh, none, 0.2]
    - [tanh, dropout, 0.05]
    - [tanh, *dropconnect, 0.05]
seeds: 5
