# A network of the size of joint, for a GPU. Give it the two teachers (docs/training.md).
# Paths are relative to the folder that holds data/.
labels: data/ham10000/HAM10000_metadata.csv
split: standard
extra_data:
  - input: data/isic2017/ISIC-2017_Training_Data.zip
    masks: data/isic2017/ISIC-2017_Training_Part1_GroundTruth.zip
    labels: data/isic2017/ISIC-2017_Training_Part3_GroundTruth.csv
    class_map: &isic2017 {melanoma: mel, nevus: nv, seborrheic_keratosis: bkl}
    share: 0.25
  - input: data/isic2017/ISIC-2017_Validation_Data.zip
    masks: data/isic2017/ISIC-2017_Validation_Part1_GroundTruth.zip
    labels: data/isic2017/ISIC-2017_Validation_Part3_GroundTruth.csv
    class_map: *isic2017
    part: val
mixup: 0.5
consistency: 0.5
epochs: 10
samples_per_epoch: 96000
batch_size: 96
learning_rate: 0.002
weight_decay: 0.05
seed: 2
credit: >-
  HAM10000 (CC BY-NC 4.0; ViDIR Group, Medical University of Vienna; Tschandl, Rosendahl and
  Kittler 2018; masks: Tschandl et al. 2020) at 400x300, and ISIC 2017 (CC0; Codella, Gutman,
  Celebi et al. 2017) at 256x192
