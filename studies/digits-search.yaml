# Lets Optuna choose the scheme, both noise levels and the learning rate.
name: digits-search
dataset: {name: digits, train_size: 400}
architecture: {hidden: [128, 64]}
training: {epochs: 60, batch_size: 32}
search:
  space:
    scheme: [dropout, gaussian]
    noise.input: {low: 0, high: 0.5}
    noise.hidden: {low: 0, high: 0.7}
    training.learning_rate: {low: 0.005, high: 0.2, log: true}
  trials: 32
seeds: 3
