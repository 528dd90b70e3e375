#!/usr/bin/env python3
"""`skinray train detector INPUT MODEL --masks MASKS --labels LABELS`, as a Ray job."""

import sys

from skinray.cli import main

main(["train", "detector", *sys.argv[1:]])
