# Does noise move a hidden response as far as another example of the same class does?
name: paper/figure-4
dataset: {name: cifar10, pca: 800}
architecture: {hidden: [1000, 2000, 3000]}
scheme: dropout
noise: {input: 0.2, hidden: 0.5}
training: {epochs: 501, learning_rate: 0.02}
measures: [responses]
seeds: 3
