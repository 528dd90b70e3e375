"""The peer: Ray Data's usual batch inference recipe, with skinray's two networks in eager torch.

python -m benchmarks.stock_ray_data PHOTOS OUT BATCH_SIZE THREADS
"""

import sys

import numpy as np
import ray.data

from skinray.distributed.cluster import connected
from skinray.imaging.masks import main_region, mask_png
from skinray.imaging.resize import resize_photo
from skinray.models.folder import SEGMENTER_FILE, find_model
from skinray.settings.base import CommandSettings
from skinray.storage.store import Store


def transform(row, width, height):
    pixels = row.pop("image")
    return row | {
        "small": resize_photo(pixels, width, height),
        "square": resize_photo(pixels, 224, 224),
    }


class Predictor:
    def __init__(self, model, threads):
        import torch

        from benchmarks.torch_loop import eager_densenet
        from skinray.networks.modules import load_network

        torch.set_num_threads(threads)
        self.segmenter = load_network(model.spec.segmenter, model.files[SEGMENTER_FILE])
        self.densenet = eager_densenet()

    def __call__(self, batch):
        import torch

        with torch.inference_mode():
            lesions = (self.segmenter(torch.tensor(batch["small"]))[0] > 0).numpy()
            features = self.densenet(torch.tensor(batch["square"])).numpy()
        masks = np.array([mask_png(main_region(lesion)) for lesion in lesions], object)
        return {"path": batch["path"], "mask": masks, "features": features}


def main(photos, out, batch_size, threads):
    model = find_model(Store.of(CommandSettings()), "deeplab-densenet")
    size = model.spec.segmenter.width, model.spec.segmenter.height
    with connected():  # the same silent, private cluster
        ray.data.DataContext.get_current().enable_progress_bars = False
        (
            ray.data.read_images(photos, mode="RGB", include_paths=True)
            .map(transform, fn_args=size)
            .map_batches(
                Predictor,
                fn_constructor_args=(model, int(threads)),
                batch_size=int(batch_size),
                # Reading and writing need a free CPU, or the job hangs.
                compute=ray.data.ActorPoolStrategy(
                    size=max(1, int(ray.cluster_resources()["CPU"]) - 1)
                ),
            )
            .write_parquet(out)
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
