"""A page in headless Chromium, which can reach nothing but that file."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

_SILENT = ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-quic", "--disable-gpu"]


@contextmanager
def opened(file, width=1280, height=900):
    """Fails if the page asks for anything, or logs an error."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not on the PATH")
    trouble = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_SILENT)
        page = browser.new_page(viewport={"width": width, "height": height}, offline=True)
        page.on("request", lambda request: trouble.append(request.url))
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", trouble.append)
        page.on("dialog", trouble.append)
        page.goto(file.as_uri())
        yield page
        browser.close()
    assert trouble == [file.as_uri()]
