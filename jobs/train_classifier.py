#!/usr/bin/env python3
"""`skinray train classifier RUN MODEL --labels LABELS`, as a Ray job."""

import sys

from skinray.cli import main

main(["train", "classifier", *sys.argv[1:]])
