#!/usr/bin/env python3
"""`skinray extract-features INPUT RUN`, as a Ray job. With no arguments, of the sample images."""

import sys
import tempfile

from skinray.cli import main
from skinray.workflows.demo import sample_photos

arguments = sys.argv[1:] or [sample_photos(), tempfile.mkdtemp(prefix="skinray-features-")]
main(["extract-features", *arguments])
