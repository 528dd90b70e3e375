# The second paper's recipe: Darknet-53 from random weights at 512 px, for 50,000 steps. It is
# meant for GPUs. Map your labels to mel and other with --class-map.
encoder: darknet53
pretrained: false
width: 512
height: 512
neck_channels: 512
extra_blocks: 2
optimizer: sgd
learning_rate: 0.001
weight_decay: 0.0005
batch_size: 64
subdivisions: 16
epochs: 50
samples_per_epoch: 64000
