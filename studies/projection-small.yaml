# Can training on back-projected examples replace dropout? With no steps, x* is only x under its input mask.
name: projection-small
dataset: {name: mnist, train_size: 5000}
architecture: {hidden: [600, 300]}
noise: {input: 0.2, hidden: 0.5}
training: {epochs: 60, batch_size: 100, learning_rate: 0.05, momentum: 0.9, schedule: linear, decay_start: 0.5}
grid:
  - scheme: [none]
  - {scheme: [dropout], noise.hidden: [0, 0.5]}
  - {scheme: [projection], scheme.steps: [0, 20]}
seeds: 3
