# DINOv2-S: the class token and the mean patch of blocks 6, 9 and 12, 2,304 features in all.
backbone: vit_small_patch14_dinov2.lvd142m
backbone_size: 224
features: tokens
