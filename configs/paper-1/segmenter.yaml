# The first paper's recipe for DeepLabv3+ on MobileNetV2. It states no input size.
width: 256
height: 256
decoder_channels: 256
optimizer: sgd
learning_rate: 0.0001
weight_decay: 0.0001
batch_size: 32
epochs: 100
