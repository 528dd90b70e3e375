import os
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from skinray.errors import ImageError, ReadError, UsageError
from skinray.settings.base import CommandSettings
from skinray.storage import entries
from skinray.storage.photos import list_masks, list_photos
from skinray.storage.store import Store
from tests.support.files import encode, lesion, mask, photo, tarred, write, zipped

FILES = {"a/1.jpg": photo(1), "a/b/2.png": photo(2, "PNG"), "3 [é]%+.JPG": photo(3)}


def contents(source):
    listing = list_photos(Store.of(CommandSettings()), str(source))
    read = listing.reader.read_ahead(listing.entries)
    return {entry.path: content for entry, content in zip(listing.entries, read, strict=True)}


@pytest.fixture(params=["disk", "s3"])
def put(request, tmp_path):
    if request.param == "s3":
        return lambda files: request.getfixturevalue("bucket").write("in", files)
    return lambda files: str(write(tmp_path / "in", files))


def test_a_folder_an_image_and_globs(put):
    root = put(FILES)
    assert contents(root) == contents(root + "/") == FILES
    assert contents(f"{root}/3 [é]%+.JPG") == {"3 [é]%+.JPG": photo(3)}
    assert contents(f"{root}/**/*.png") == {"a/b/2.png": photo(2, "PNG")}
    assert contents(f"{root}/a/*.jpg") == {"1.jpg": photo(1)}


ARCHIVES = {
    "deflated.zip": zipped(FILES),
    "STORED.ZIP": zipped(FILES, zipfile.ZIP_STORED),
    "plain.tar": tarred(FILES),
    **{f"packed.tar.{packing}": tarred(FILES, packing) for packing in ("gz", "bz2", "xz")},
}


def test_archives_alone_and_in_a_folder(put):
    root = put(ARCHIVES)
    for name in ARCHIVES:
        assert contents(f"{root}/{name}") == FILES
    assert contents(root) == {f"{a}/{name}": FILES[name] for a in ARCHIVES for name in FILES}


def test_lists_of_paths(put):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.table({"path": list(FILES)}), sink)
    lines = ["My photos", "", "Note; Path ", *(f"x; {name}" for name in FILES), ";", "x;gone.jpg"]
    lists = {
        "l.csv": "\r\n".join(lines).encode("utf-8-sig"),
        "l.parquet": sink.getvalue().to_pybytes(),
    }
    root = put(FILES | lists)
    assert contents(f"{root}/l.parquet") == FILES
    found = contents(f"{root}/l.csv")
    assert "does not exist" in str(found.pop("gone.jpg")) and found == FILES
    put({"lists/whole.csv": f"path\n{root}/a/1.jpg\n".encode()})
    assert contents(f"{root}/lists/whole.csv") == {f"{root}/a/1.jpg": photo(1)}


def test_a_zip_in_a_bucket_is_read_by_ranges(bucket):
    ballast = np.random.default_rng(0).bytes(20 << 20)
    root = bucket.write(
        "in", {"big.zip": zipped({"notes.txt": ballast} | FILES, zipfile.ZIP_STORED)}
    )
    assert contents(f"{root}/big.zip") == FILES
    assert bucket.relay.bytes_sent < 1 << 20


def test_only_photos_are_taken(store, tmp_path):
    taken = {
        "arm.jpg": photo(1),
        "arm_lesion.jpg": photo(2),
        "pale_lesion.jpg": encode(
            np.where(lesion(2)[1][..., None], 30, (247, 205, 190)).astype("u1")
        ),
        "face_mask.png": photo(3, "PNG"),
        "_DSC0001.JPG": photo(4),
        "no ending": photo(5),
        "scan.dat": photo(6, "TIFF"),
        "labels/mel/7.jpg": photo(7),
        "IMD002/IMD002_Dermoscopic_Image/IMD002.bmp": photo(8, "BMP"),
        "phone.HEIC": b"x",
    }
    left = {
        **dict.fromkeys(["arm_segmentation.png", "arm_mask.png", "masks/arm.png"], mask(1)),
        **dict.fromkeys(["mask_001.png", "arm_mask_1.png", "arm_contour.png"], mask(1)),
        "arm_superpixels.png": photo(1, "PNG"),
        "IMD002/IMD002_lesion/IMD002_lesion.bmp": mask(8),
        "IMD002/IMD002_roi/IMD002_R1_Label4.bmp": mask(8),
        **dict.fromkeys([".DS_Store", "._arm.jpg", "__MACOSX/arm.jpg", "LICENSE", "t.csv"], b"x"),
    }
    listing = list_photos(store, str(write(tmp_path, taken | left)))
    assert {entry.path for entry in listing.entries} == set(taken)
    assert {path for path, _ in listing.skipped} == set(left)


def test_masks_are_found_among_photos(store, tmp_path):
    masks = dict.fromkeys(["1_segmentation.png", "2.png", "arm_lesion.png"], mask())
    others = {
        "1.jpg": photo(),
        "2.jpg": photo(),
        "arm_lesion.jpg": photo(),
        "1_superpixels.png": mask(),
    }
    listing = list_masks(store, str(write(tmp_path, masks | others)))
    assert {entry.path for entry in listing.entries} == set(masks)


@pytest.mark.parametrize("pattern", ["", "**/*.jpg", "*/*.jpg"])
def test_a_folder_that_is_away_makes_the_listing_incomplete(store, tmp_path, pattern):
    write(tmp_path, FILES).joinpath("site").symlink_to(tmp_path / "unmounted")
    assert [e.path for e in list_photos(store, str(tmp_path / pattern)).unlisted] == ["site"]


def test_a_zip_that_lost_bytes_spoils_only_their_member(tmp_path):
    whole = ARCHIVES["STORED.ZIP"]
    found = contents(write(tmp_path, {"z.zip": whole[:300] + whole[500:]}) / "z.zip")
    assert "damaged" in str(found.pop("a/1.jpg")) and found.items() < FILES.items()


def test_odd_things_in_a_folder(tmp_path):
    write(tmp_path, {os.fsdecode(b"caf\xe9.jpg"): photo(1), "line\nbreak.jpg": photo(2)})
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe.jpg")
    found = contents(tmp_path)
    assert "not a regular file" in str(found.pop("pipe.jpg"))
    assert found == {"caf\\xe9.jpg": photo(1), "line\nbreak.jpg": photo(2)}


@pytest.mark.parametrize("name", ARCHIVES)
def test_a_cut_off_archive_is_never_taken_for_whole(tmp_path, name):
    whole = ARCHIVES[name]
    for cut in (len(whole) // 2, 512 + -(-len(photo(1)) // 512) * 512):
        assert "cut off" in str(contents(write(tmp_path, {name: whole[:cut]}))[name])


@pytest.mark.parametrize("name", ["STORED.ZIP", "plain.tar", "packed.tar.gz"])
def test_an_archive_that_changes_after_listing_gives_no_wrong_bytes(store, tmp_path, name):
    listing = list_photos(store, str(write(tmp_path, {name: ARCHIVES[name]})))
    write(tmp_path, {name: ARCHIVES[name][:40] + bytes(9000) + ARCHIVES[name][40:]})
    assert all(isinstance(c, ReadError) for c in listing.reader.read_ahead(listing.entries))


def test_too_many_bytes_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(entries, "MAX_BYTES", 10_000)
    write(tmp_path, {"big.jpg": bytes(10_001), "bomb.zip": zipped({"big.jpg": bytes(10**7)})})
    found = contents(tmp_path)
    assert len(found) == 2
    assert all(isinstance(c, ImageError) and "past the limit" in str(c) for c in found.values())


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_of_two_members_with_one_name_the_last_counts(store, tmp_path):
    with zipfile.ZipFile(tmp_path / "twice.zip", "w") as archive:
        for seed in (1, 2):
            archive.writestr("a.jpg", photo(seed))
    assert contents(tmp_path / "twice.zip") == {"a.jpg": photo(2)}
    assert len(list_photos(store, str(tmp_path)).skipped) == 1


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("nowhere", "does not exist"),
        ("t.csv", "no column called path"),
        (".", "holds no photos"),
        ("**.jpg", "not a valid glob"),
    ],
)
def test_a_source_without_photos_says_why(tmp_path, source, said):
    with pytest.raises(UsageError, match=said):
        contents(write(tmp_path, {"t.csv": "image,dx\nx,y\n"}) / source)
