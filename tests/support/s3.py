"""An S3 server on loopback, behind a relay that can fail or lag."""

import os
import socket
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager, suppress
from urllib.parse import urlparse

import s3fs

from tests.support.processes import free_port, kill_tree, wait_for

KEYS = {"AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"}


class Relay:
    def __init__(self, port):
        self.down, self.delay, self.bytes_sent = False, 0.0, 0
        self._port, self._server = port, socket.create_server(("127.0.0.1", 0))
        self.endpoint = f"http://127.0.0.1:{self._server.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._server.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._server.accept()[0]
                server = socket.create_connection(("127.0.0.1", self._port))
                for ends in ((client, server, False), (server, client, True)):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target, answering):
        with suppress(OSError):
            while (chunk := source.recv(1 << 16)) and not self.down:
                if answering:
                    self.bytes_sent += len(chunk)
                elif chunk.startswith((b"GET ", b"PUT ", b"HEAD ", b"POST ", b"DELETE ")):
                    time.sleep(self.delay)
                target.sendall(chunk)
        with suppress(OSError):
            target.shutdown(socket.SHUT_RDWR)
        source.close()


class Bucket:
    def __init__(self, endpoint):
        self.name = uuid.uuid4().hex
        self.url = f"s3://{self.name}"
        self.relay = Relay(urlparse(endpoint).port)
        self.fs = s3fs.S3FileSystem(
            key="test", secret="test", endpoint_url=endpoint, use_listings_cache=False
        )
        self.fs.call_s3("create_bucket", Bucket=self.name)

    def write(self, prefix, files):
        for name, content in files.items():
            self.fs.call_s3("put_object", Bucket=self.name, Key=f"{prefix}/{name}", Body=content)
        return f"{self.url}/{prefix}"


@contextmanager
def s3_server():
    """moto's, unless SKINRAY_TEST_S3 is the address of another on loopback."""
    if endpoint := os.environ.get("SKINRAY_TEST_S3"):
        yield endpoint
        return
    port = free_port()
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening)
        yield f"http://127.0.0.1:{port}"
    finally:
        kill_tree(server)
