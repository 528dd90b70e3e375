"""Hair removal and fuzzy masks: how good, and how fast on one core.

SKINRAY_DATA=... python -m benchmarks.second_paper_steps [train|test]
"""

import sys
import time

import cv2
import numpy as np

from benchmarks.inputs import ham10000_parts, members
from skinray.imaging.fuzzy import clean_up, field_of_view, fuzzy_mask
from skinray.imaging.hair import remove_hair
from skinray.imaging.resize import resize_mask, resize_photo
from skinray.imaging.synthetic import draw_hairs
from skinray.metrics.masks import count_pixels, per_image
from skinray.storage.decode import decode_mask, decode_photo

SIZE = 256, 192
# Of the ISIC 2018 validation photos, in order of name: those that show no hair (model-labelled).
# The settings were chosen on those before the 20th.
HAIRLESS = (20, 23, 24, 25, 27, 29, 30, 35, 36, 41, 42, 46, 47)


def otsu(pixels):
    field, blue = field_of_view(pixels), cv2.blur(pixels[..., 2], (5, 5))
    return clean_up(blue <= cv2.threshold(blue[field], 0, 255, cv2.THRESH_OTSU)[0], field)


def compare_masks(name, photos, masks):
    methods = {"Otsu": otsu, "phase 1": lambda p: fuzzy_mask(p, 1), "phase 2": fuzzy_mask}
    counts = {method: [] for method in methods}
    for photo, content in photos.items():
        pixels = resize_photo(decode_photo(content, SIZE[0]).pixels, *SIZE)
        truth = decode_mask(masks[f"{photo}_segmentation"])
        for method, outline in methods.items():
            found = resize_mask(outline(pixels), *truth.shape[::-1])
            counts[method].append(count_pixels(found, truth))
    means = (f"{m} {per_image(np.array(c))['jaccard'].mean():.3f}" for m, c in counts.items())
    print(f"{name}, {len(photos)} photos, mean Jaccard:", ", ".join(means))


def judge_hair_removal(clean):
    errors = np.zeros(2)
    for seed, pixels in enumerate(clean * 3):
        hairy = draw_hairs(pixels, seed)
        errors += [np.abs(p - pixels.astype(float)).sum() for p in (hairy, remove_hair(hairy))]
    changed = [(remove_hair(pixels) != pixels).any(axis=2).mean() for pixels in clean]
    print(f"Drawn hair: {1 - errors[1] / errors[0]:.1%} of the added absolute error is removed")
    print(f"No hair: {np.mean(changed):.2%} of the pixels change, and at most {max(changed):.2%}")


def time_both(photos):
    spent = []
    for pixels in photos:
        started = time.perf_counter()
        fuzzy_mask(resize_photo(remove_hair(pixels), *SIZE))
        spent.append(1000 * (time.perf_counter() - started))
    print(f"Both steps: {np.mean(spent):.1f} ms a photo; 95% under {np.percentile(spent, 95):.1f}")


def main(part):
    cv2.setNumThreads(1)
    sharp = members("isic2018/ISIC2018_Task3_Validation_Input.zip")
    sharp = [decode_photo(content, 600).pixels for content in sharp.values()]
    time_both(sharp)
    judge_hair_removal([sharp[index] for index in HAIRLESS])
    year = "isic2017/ISIC-2017_" + {"train": "Training", "test": "Test_v2"}[part]
    compare_masks("ISIC 2017", members(f"{year}_Data.zip"), members(f"{year}_Part1_*.zip"))
    parts, photos = ham10000_parts(), members("ham10000/HAM10000_images*.zip")
    chosen = [name for name in photos if parts[name] == part][:2200]
    masks = members("ham10000/HAM10000_segmentations*.zip")
    compare_masks("HAM10000", {name: photos[name] for name in chosen}, masks)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "test")
