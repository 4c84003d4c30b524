# Chooses the learning rate of each row in this folder's tables, by validation error, on narrow nets and a short schedule.
name: paper/learning-rates
dataset: mnist
architecture: {hidden: [500, 250]}
scheme: dropout
noise: {input: 0.2, hidden: 0.5}
training: {epochs: 24}
grid:
  - {noise.hidden: [0, 0.5], training.learning_rate: &mnist [0.025, 0.05, 0.1, 0.2]}
  - {scheme: [{name: projection, steps: 0}], training.learning_rate: *mnist}
  - {scheme: [projection], architecture.hidden: &narrow [[200, 100]], training.learning_rate: [0.05, 0.1, 0.2]}
  - architecture.activation: [rectified_tanh]
    scheme,noise.input,noise.hidden: &rectified [[dropout, 0.2, 0.5], [random_dropout, 0.5, 0.5], [dropout, 0.25, 0.25]]
    training.learning_rate: *mnist
  - {scheme: [pgn], noise.input: [0.2, 0.447], noise.hidden: [1], training.learning_rate: [0.0125, 0.025, 0.05, 0.1]}
  - dataset: &cifar [{name: cifar10, pca: 800}]
    noise.hidden: [0, 0.5]
    training.learning_rate: &rates [0.005, 0.01, 0.02, 0.04]
  - {dataset: *cifar, scheme: [{name: projection, steps: 0}], training.learning_rate: *rates}
  - {dataset: *cifar, scheme: [projection], architecture.hidden: *narrow, training.learning_rate: [0.01, 0.02, 0.04]}
  - dataset: *cifar
    architecture.activation: [rectified_tanh]
    scheme,noise.input,noise.hidden: *rectified
    training.learning_rate: *rates
  - architecture: [{hidden: [160, 160], activation: relu}, {hidden: [160, 160], activation: tanh}]
    scheme,noise.input: &wan [[none, 0], [dropout, 0], [{name: dropconnect, mask_bias: true}, 0]]
    training.learning_rate: *mnist
  - architecture: [{hidden: [160, 160], activation: sigmoid}]
    scheme,noise.input: *wan
    training.learning_rate: [0.1, 0.2, 0.4, 0.8]
  - dataset: [{name: arcs, arc_length: 300}]
    architecture.hidden,scheme,training.epochs: [[[12], none, 501]]
    training.learning_rate: [0.01, 0.03, 0.1, 0.3]
