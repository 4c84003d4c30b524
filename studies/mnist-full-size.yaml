# The network and the dropout rates of Konda et al., for a fifth of their epochs.
name: mnist-full-size
dataset: mnist
architecture: {hidden: [2500, 1250]}
scheme: dropout
noise: {input: 0.2, hidden: 0.5}
training: {epochs: 100, batch_size: 100, learning_rate: 0.03, momentum: 0.9, schedule: linear, decay_start: 0.5}
