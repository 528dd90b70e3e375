#!/usr/bin/env python3
"""`skinray score INPUT RUN`, as a Ray job."""

import sys

from skinray.cli import main

main(["score", *sys.argv[1:]])
