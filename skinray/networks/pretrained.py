"""timm's pretrained weights: fetched once, then read from the cache without a request."""

from contextlib import suppress
from typing import Any

import timm
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import LocalEntryNotFoundError

from skinray.errors import SkinrayError, UsageError, nearest


def pretrained_options(name: str) -> dict[str, Any]:
    """Arguments for `timm.create_model` that load the weights of `name`."""
    return {"pretrained": True, "pretrained_cfg_overlay": {"file": _weights_file(name)}}


def check_name(name: str) -> None:
    if ":" in name or not timm.is_model(name):
        meant = nearest(name, timm.list_pretrained())
        raise UsageError(f"timm has no model called {name}. Did you mean {meant}?")


def _weights_file(name: str) -> str:
    check_name(name)
    config = None
    with suppress(RuntimeError):  # an unknown tag
        config = timm.get_pretrained_cfg(name)
    if config is None or not config.hf_hub_id:
        meant = nearest(name, timm.list_pretrained())
        raise UsageError(f"timm has no pretrained weights for {name}. Did you mean {meant}?")
    with suppress(LocalEntryNotFoundError):
        return hf_hub_download(config.hf_hub_id, "model.safetensors", local_files_only=True)
    try:
        return hf_hub_download(config.hf_hub_id, "model.safetensors")
    except Exception as error:  # the hub's client has no one base class for its failures
        raise SkinrayError(
            f"cannot download {config.hf_hub_id} from huggingface.co ({type(error).__name__}). "
            "Run once with a connection, or point HF_HOME at a cache that holds it"
        ) from None
