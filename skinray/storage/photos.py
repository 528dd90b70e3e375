"""Which files of a listing are the photos, and which the lesion masks."""

from skinray.errors import ImageError, UsageError, some_of
from skinray.storage import archives, decode, names
from skinray.storage.entries import Entry
from skinray.storage.listing import Listing, list_files
from skinray.storage.store import Store

_MAP = "a mask or map, not a photo"
_NOT_AN_IMAGE = "not an image"
# Data sets give these to maps only. Other suffixes may end a real photo's name.
_SURE_SUFFIXES = ("_segmentation", "_superpixels", "_attribute_")


def list_photos(store: Store, source: str) -> Listing:
    """The listing of `source`, with everything but photos moved to `skipped`."""
    listing = list_files(store, source)
    reasons = _not_images(listing) | _maps(listing)
    listing.skipped += reasons.items()
    listing.entries = [entry for entry in listing.entries if entry.path not in reasons]
    listing.entries += listing.unlisted
    if not listing.entries:
        left_out = some_of(f"{path} ({reason})" for path, reason in listing.skipped)
        raise UsageError(
            f"{listing.root} holds no photos{', only ' * bool(left_out)}{left_out}. "
            "Give a folder or archive of JPEG, PNG, BMP, TIFF or WebP files"
        )
    return listing


def list_masks(store: Store, source: str) -> Listing:
    """The lesion masks of `source`, which may hold the photos and other maps too."""
    listing = list_files(store, source)
    if listing.unlisted:
        raise UsageError(f"{listing.unlisted[0].path}: {listing.unlisted[0].problem}. Replace it")
    images, marked = [], []
    for entry in listing.entries:
        stem, ending = names.split_name(entry.path)
        if ending in names.PHOTO_ENDINGS and not names.map_suffix(stem):
            images.append(entry)
            if names.mask_suffix(stem) or names.in_mask_folder(entry.path):
                marked.append(entry)
    listing.entries = marked or images
    if not listing.entries:
        raise UsageError(f"{listing.root} holds no masks. Give a folder or archive of mask images")
    return listing


def _not_images(listing: Listing) -> dict[str, str]:
    """By the ending where it is a known one, else by the first bytes."""
    images = names.PHOTO_ENDINGS | names.OTHER_PHOTO_ENDINGS | names.RAW_ENDINGS
    reasons, unsure = {}, []
    for entry in listing.entries:
        ending = names.split_name(entry.path)[1]
        if ending in names.DOCUMENT_ENDINGS:
            reasons[entry.path] = "a table or document"
        elif ending not in images and not archives.is_archive(entry.path):
            unsure.append(entry)
    starts = listing.reader.read_ahead(unsure, limit=decode.SIGNATURE_BYTES)
    for entry, start in zip(unsure, starts, strict=True):
        if entry.problem or (isinstance(start, bytes) and decode.format_of(start) is None):
            reasons[entry.path] = _NOT_AN_IMAGE
    return reasons


def _maps(listing: Listing) -> dict[str, str]:
    """By the name where it leaves no doubt, else by the pixels."""
    suspects: list[tuple[Entry, str, str]] = []
    for entry in listing.entries:
        stem, ending = names.split_name(entry.path)
        suffix = names.mask_suffix(stem) or names.map_suffix(stem)
        if ending in names.PHOTO_ENDINGS and (suffix or names.in_mask_folder(entry.path)):
            suspects.append((entry, suffix.lower(), ending))
    reasons, unsure = {}, []
    for entry, suffix, ending in suspects:
        if ending == "png" and suffix.startswith(_SURE_SUFFIXES):
            reasons[entry.path] = _MAP
        else:
            unsure.append(entry)
    for entry, content in zip(unsure, listing.reader.read_ahead(unsure), strict=True):
        if not isinstance(content, ImageError) and decode.looks_like_mask(content):
            reasons[entry.path] = _MAP
    return reasons
