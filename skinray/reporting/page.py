"""The report's HTML. Every value is escaped, and the page may load nothing and run one script."""

import base64
import hashlib
from typing import Any

import jinja2

from skinray.storage.schema import probability_column


def render(**values: Any) -> bytes:
    loader = jinja2.PackageLoader("skinray.reporting")
    pages = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {
        "base64": _base64,
        "column": probability_column,
        "count_of": "{:,}".format,
        "figure": _figure,
        "percent": "{:.0%}".format,
        "words": lambda name: name.replace("_", " "),
    }
    script, style = (loader.get_source(pages, name)[0] for name in ("script.js", "style.css"))
    script_hash = _base64(hashlib.sha256(script.encode()).digest())
    page = pages.get_template("report.html")
    return page.render(script=script, script_hash=script_hash, style=style, **values).encode()


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else f"{value:,}"
