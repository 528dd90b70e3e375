# The first paper's search and classifiers. Add `protocol: paper` to split as it appears to.
selection: paper
agents: 10
iterations: 100
classifiers: [cubic-svm, weighted-knn, fine-knn]
