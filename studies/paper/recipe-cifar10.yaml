# The shortlist's best CIFAR-10 cell by validation, then refitted on all 50,000 images. No other study uses these seeds.
name: paper/recipe-cifar10
dataset: {name: cifar10, pca: 200}
architecture: {hidden: [1000, 1000, 1000], batch_norm: true}
scheme: dropout
noise: {input: 0.12, hidden: 0.5}
training: {epochs: 40, optimizer: adam, learning_rate: 0.002, refit_epochs: 70, refit_learning_rate: 0.002}
seeds: [101, 102, 103]
