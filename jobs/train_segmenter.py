#!/usr/bin/env python3
"""`skinray train segmenter INPUT MODEL --masks MASKS`, as a Ray job."""

import sys

from skinray.cli import main

main(["train", "segmenter", *sys.argv[1:]])
