# The shipped classifier. Paths are relative to the folder that holds data/ (docs/training.md).
labels: data/ham10000/HAM10000_metadata.csv
split: standard
max_features: 600
classifiers: [logistic]
credit: >-
  HAM10000 (CC BY-NC 4.0; ViDIR Group, Medical University of Vienna; Tschandl, Rosendahl and
  Kittler 2018) at 400x300
