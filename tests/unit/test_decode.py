import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from skinray.errors import ImageError
from skinray.imaging.synthetic import draw_lesion
from skinray.storage.decode import decode_mask, decode_photo, looks_like_mask
from tests.support.files import encode, lesion, photo

PIXELS, MASK = lesion(1)
IMAGE, GREY = Image.fromarray(PIXELS), Image.fromarray(PIXELS).convert("L")
DEEP = PIXELS.astype(np.uint16) * 257


def opencv(pixels, ending):
    return cv2.imencode(ending, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tobytes()


def paletted():
    image = Image.fromarray(MASK.astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


FORMS = {
    **{kind: (encode(IMAGE, kind), IMAGE) for kind in ("JPEG", "PNG", "BMP", "TIFF", "WEBP")},
    "progressive": (encode(IMAGE, progressive=True), IMAGE),
    "grey jpeg": (encode(GREY), GREY),
    "grey and alpha": (encode(GREY.convert("LA"), "PNG"), GREY),
    "alpha": (encode(IMAGE.convert("RGBA"), "PNG"), IMAGE),
    "palette": (encode(IMAGE.quantize(), "PNG"), IMAGE),
    "cmyk jpeg": (encode(IMAGE.convert("CMYK")), IMAGE),
    "cmyk tiff": (encode(IMAGE.convert("CMYK"), "TIFF"), IMAGE),
    "16-bit png": (opencv(DEEP, ".png"), IMAGE),
    "16-bit tiff": (opencv(DEEP, ".tiff"), IMAGE),
    "16-bit grey": (opencv(np.asarray(GREY).astype(np.uint16) * 257, ".png"), GREY),
    "two pictures": (encode(IMAGE, "MPO", save_all=True, append_images=[GREY]), IMAGE),
    "padded": (photo(1)[:20] + b"\0\0" + photo(1)[20:] + b"trailer", IMAGE),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_photo_gives_its_pixels(form):
    content, expected = FORMS[form]
    found = decode_photo(content, 64)
    assert (found.width, found.height, found.pixels.dtype) == (128, 96, np.uint8)
    assert np.abs(found.pixels - np.asarray(expected.convert("RGB"), float)).mean() < 4


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_turned_as_a_viewer_turns_it(kind, orientation):
    tagged = IMAGE.copy()
    tagged.getexif()[0x0112] = orientation
    found = decode_photo(encode(IMAGE, kind, exif=tagged.getexif()), 64)
    upright = ImageOps.exif_transpose(tagged)
    assert (found.width, found.height) == upright.size
    assert np.abs(found.pixels - np.asarray(upright, float)).mean() < 4


def test_a_large_jpeg_is_decoded_small_and_keeps_its_size():
    found = decode_photo(encode(IMAGE.resize((3001, 2003))), 224)
    assert (found.width, found.height, found.pixels.shape) == (3001, 2003, (501, 751, 3))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
def test_a_file_cut_anywhere_is_an_error(kind):
    content = photo(1, kind)
    for cut in np.random.default_rng(0).integers(len(content) - 40, size=30):
        with pytest.raises(ImageError):
            decode_photo(content[:cut], 64)


def test_a_jpeg_with_a_lost_block_is_an_error():
    content = encode(draw_lesion(0)[0], quality=95)
    for damaged in (
        content[:9000] + content[13000:],
        content[:9000] + bytes(4096) + content[13096:],
    ):
        Image.open(io.BytesIO(damaged)).load()  # which a plain decoder draws without complaint
        with pytest.raises(ImageError, match="damaged"):
            decode_photo(damaged, 64)


def test_random_damage_raises_nothing_else():
    rng, errors = np.random.default_rng(0), 0
    for content, _ in list(FORMS.values()) * 10:
        damaged = np.frombuffer(content, np.uint8).copy()
        damaged[rng.integers(400, size=3)] = rng.integers(256, size=3)
        try:
            assert decode_photo(damaged.tobytes(), 64).pixels.shape[2] == 3
        except ImageError:
            errors += 1
    assert errors > 20


def test_too_many_pixels_are_refused_from_the_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 60000, 60000, 8, 2, 0, 0, 0)
    content = photo(1, "PNG")
    with pytest.raises(ImageError, match="60000x60000 pixels is past the limit"):
        decode_photo(
            content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:], 64
        )


@pytest.mark.parametrize(
    ("content", "name", "said"),
    [
        (b"\0\0\0\x18ftypheic", "a.jpg", "HEIC format"),
        (bytes(128) + b"DICM", "a", "DICOM format"),
        (photo(1, "TIFF"), "a.NEF", "camera raw format"),
        (b"", "a.jpg", "empty"),
        (b"<html>", "a.jpg", "not an image"),
    ],
    ids=range(5),
)
def test_what_cannot_be_read_says_why(content, name, said):
    with pytest.raises(ImageError, match=said):
        decode_photo(content, 64, name)


MASKS = {
    "1-bit": encode(MASK, "BMP"),
    "0/1": encode(MASK.astype(np.uint8), "PNG"),
    "0/255": encode(MASK * np.uint8(255), "PNG"),
    "16-bit 0/255": opencv(MASK * np.uint16(255), ".png"),
    "dark red palette": encode(paletted(), "PNG"),
    "jpeg": encode(MASK * np.uint8(255), quality=80),
}


@pytest.mark.parametrize("form", MASKS)
def test_every_encoding_of_a_mask_gives_the_mask(form):
    assert np.array_equal(decode_mask(MASKS[form]), MASK)
    assert looks_like_mask(MASKS[form]) and not looks_like_mask(photo(1))
