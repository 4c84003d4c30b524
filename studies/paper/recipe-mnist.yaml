# The shortlist's best MNIST cell by validation, then refitted on all 60,000 images. No other study uses these seeds.
name: paper/recipe-mnist
dataset: mnist
architecture: {hidden: [1000, 500], batch_norm: true}
scheme: gaussian
noise: {input: 0.45, hidden: 0.1}
training: {epochs: 50, optimizer: adam, learning_rate: 0.002, refit_epochs: 70, refit_learning_rate: 0.002}
seeds: [101, 102, 103]
