"""Put on the path of test clusters: marked JPEGs really crash their decoder, or slow it down."""

import os
import signal
import sys
import time

_ray_worker = sys.orig_argv[1:2] and "worker" in os.path.basename(sys.orig_argv[1])
if _ray_worker or "skinray.distributed.children" in sys.orig_argv:
    import simplejpeg

    _decode = simplejpeg.decode_jpeg

    def decode_jpeg(content, **options):
        if content.endswith(b"CRASH"):
            os.kill(os.getpid(), signal.SIGKILL)
        if content.endswith(b"SLOW"):
            time.sleep(0.05)
        if content.endswith(b"HOLD") and os.path.exists(os.environ["RAY_TMPDIR"] + "/hold"):
            time.sleep(0.4)
        return _decode(content, **options)

    simplejpeg.decode_jpeg = decode_jpeg
