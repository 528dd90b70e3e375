"""Which files of a listing are the photos, and which the lesion masks."""

from skinray.errors import UsageError, some_of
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
    named = _maps_by_name(listing.entries)[0]
    photos = {_photo_stem(path) for path in named}
    masks, unsure = [], []
    for entry in listing.entries:
        stem, ending = names.split_name(entry.path)
        if ending not in names.PHOTO_ENDINGS or names.map_suffix(stem):
            continue
        if entry.path in named:
            masks.append(entry)
        elif stem not in photos:
            unsure.append(entry)
    listing.entries = masks + _with_mask_pixels(listing, unsure)
    if not listing.entries:
        raise UsageError(f"{listing.root} holds no masks. Give a folder or archive of mask images")
    return listing


def _not_images(listing: Listing) -> dict[str, str]:
    """By the ending where it is a known one, else by the first bytes."""
    reasons, unsure = {}, []
    for entry in listing.entries:
        ending = names.split_name(entry.path)[1]
        if ending in names.DOCUMENT_ENDINGS:
            reasons[entry.path] = "a table or document"
        elif ending not in names.IMAGE_ENDINGS and not archives.is_archive(entry.path):
            unsure.append(entry)
    starts = listing.reader.read_ahead(unsure, limit=decode.SIGNATURE_BYTES)
    for entry, start in zip(unsure, starts, strict=True):
        if entry.problem or (isinstance(start, bytes) and decode.format_of(start) is None):
            reasons[entry.path] = _NOT_AN_IMAGE
    return reasons


def _maps(listing: Listing) -> dict[str, str]:
    named, unsure = _maps_by_name(listing.entries)
    return dict.fromkeys([*named, *(e.path for e in _with_mask_pixels(listing, unsure))], _MAP)


def _maps_by_name(entries: list[Entry]) -> tuple[set[str], list[Entry]]:
    """The paths whose names leave no doubt, and the entries whose pixels must tell."""
    named, suspects, plain_stems = set(), [], set()
    for entry in entries:
        stem, ending = names.split_name(entry.path)
        if ending not in names.PHOTO_ENDINGS:
            continue
        suffix = (names.mask_suffix(stem) or names.map_suffix(stem)).lower()
        worded = names.has_mask_word(stem) or names.is_mask_folder(entry.path.rpartition("/")[0])
        if ending == "png" and suffix.startswith(_SURE_SUFFIXES):
            named.add(entry.path)
        elif suffix or worded:
            suspects.append((entry, worded and ending == "png"))
        else:
            plain_stems.add(stem)
    named |= {e.path for e, likely in suspects if likely and _photo_stem(e.path) in plain_stems}
    return named, [entry for entry, _ in suspects if entry.path not in named]


def _photo_stem(mask_path: str) -> str:
    stem = names.split_name(mask_path)[0]
    return stem.removesuffix(names.mask_suffix(stem) or names.map_suffix(stem))


def _with_mask_pixels(listing: Listing, entries: list[Entry]) -> list[Entry]:
    contents = zip(entries, listing.reader.read_ahead(entries), strict=True)
    return [
        e
        for e, content in contents
        if isinstance(content, bytes) and decode.looks_like_mask(content)
    ]
