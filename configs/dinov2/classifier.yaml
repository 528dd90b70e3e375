# For a run made with features.yaml.
selection: none
classifiers: [logistic]
