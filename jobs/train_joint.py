#!/usr/bin/env python3
"""`skinray train joint INPUT MODEL [--masks MASKS] [--labels LABELS]`, as a Ray job."""

import sys

from skinray.cli import main

main(["train", "joint", *sys.argv[1:]])
