# The shipped segmenter. Paths are relative to the folder that holds data/ (docs/training.md).
metadata: data/ham10000/HAM10000_metadata.csv
split: standard
extra_data:
  # ISIC 2017 has more cameras and looser outlines than HAM10000, so it counts beyond its size.
  - input: data/isic2017/ISIC-2017_Training_Data.zip
    masks: data/isic2017/ISIC-2017_Training_Part1_GroundTruth.zip
    share: 0.6
  - input: data/isic2017/ISIC-2017_Validation_Data.zip
    masks: data/isic2017/ISIC-2017_Validation_Part1_GroundTruth.zip
    part: val
epochs: 11
samples_per_epoch: 4800
credit: >-
  HAM10000 (CC BY-NC 4.0; ViDIR Group, Medical University of Vienna; Tschandl, Rosendahl and
  Kittler 2018; masks: Tschandl et al. 2020) at 400x300, and ISIC 2017 (CC0; Codella, Gutman,
  Celebi et al. 2017) at 256x192
