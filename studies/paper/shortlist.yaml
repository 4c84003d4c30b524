# What the two searches favour, on wider networks and a longer schedule, where more noise may pay.
# The last MNIST cell is the network of Pezeshki et al. 2016.
name: paper/shortlist
architecture: {hidden: [1000, 1000, 1000], batch_norm: true}
training: {optimizer: adam, learning_rate: 0.002}
grid:
  - dataset,scheme,training.epochs: [[mnist, gaussian, 50]]
    architecture.hidden,noise.input,noise.hidden:
      - [[1000, 500], 0.3, 0.1]
      - [[1000, 500], 0.45, 0.1]
      - [[1000, 500, 250, 250, 250], 0.3, 0.3]
  - dataset,scheme,training.epochs: [[cifar10, dropout, 40]]
    dataset.pca,noise.input,noise.hidden:
      - [200, 0.1, 0.3]
      - [200, 0.15, 0.4]
      - [200, 0.25, 0.35]
      - [200, 0.12, 0.5]
      - [120, 0.1, 0.3]
