import gzip
import json
import struct
import zipfile

import numpy as np
import plyfile
import pytest
from damage import damaged
from likeness import assert_alike
from support import data_path, random_splats

import gs_addon
from gs_addon import SplatError
from gs_addon.formats import validation

ENDINGS = ["ply", "compressed.ply", "splat", "spz", "sog", "glb", "usdc"]


def refusal(path):
    with pytest.raises(SplatError) as caught:
        gs_addon.read(path)
    assert str(caught.value).startswith(f"{path}: ") and "\n" not in str(caught.value)
    return str(caught.value).removeprefix(f"{path}: ")


def written(path):
    gs_addon.write(random_splats(50), path)
    return path


@pytest.mark.parametrize("ending", ENDINGS)
def test_truncated_empty_and_missing_files(tmp_path, ending):
    path = tmp_path / f"cut.{ending}"
    assert "no such file" in refusal(path)
    data = written(path).read_bytes()
    for length in (len(data) - 3, len(data) // 2 + 1):
        path.write_bytes(data[:length])
        assert "truncated" in refusal(path)
    path.write_bytes(b"")
    assert "empty" in refusal(path)


@pytest.mark.parametrize("ending", [*ENDINGS, "ksplat", "gltf", "json", "usda"])
def test_a_web_page_saved_under_a_splat_name(tmp_path, ending):
    path = tmp_path / f"download.{ending}"
    path.write_text("<!DOCTYPE html><html>Not found</html>")
    assert refusal(path)


def test_point_clouds_and_meshes_are_named(tmp_path):
    types = [(name, "f4") for name in "xyz"] + [(name, "u1") for name in ("red", "green", "blue")]
    points = plyfile.PlyElement.describe(np.zeros(3, types), "vertex")
    faces = plyfile.PlyElement.describe(np.zeros(1, [("vertex_indices", "i4", 3)]), "face")
    for elements, kind in ([points], "a plain point cloud"), ([points, faces], "a mesh"):
        plyfile.PlyData(elements).write(tmp_path / "scan.ply")
        assert refusal(tmp_path / "scan.ply") == f"this is {kind}, not a Gaussian splat file"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"vertex 50", b"vertex 400000000", "truncated"),
        (b"vertex 50", b"vertex 99999999999", "more than the limit"),
        (b"vertex 50", b"vertex -50", "not a number of splats"),
        (b"binary_little_endian 1.0", b"ascii 1.0", "damaged"),
        (b"float rot_3", b"float rot_x", "lack rot_3"),
        (b"float f_rest_8", b"float other", "8 f_rest"),
        (b"float nx", b"quad nx", "header is damaged"),
    ],
)
def test_lying_headers(tmp_path, old, new, cause):
    path = written(tmp_path / "lie.ply")
    path.write_bytes(path.read_bytes().replace(old, new))
    assert cause in refusal(path)


@pytest.mark.parametrize(
    ("version", "count", "degree", "cause"),
    [(3, 2**32 - 1, 0, "limit"), (3, 400_000_000, 3, "truncated"), (9, 1, 0, "version 9")],
)
def test_lying_spz(tmp_path, version, count, degree, cause):
    header = struct.pack("<4sIIBBBB", b"NGSP", version, count, degree, 12, 0, 0)
    (tmp_path / "lie.spz").write_bytes(gzip.compress(header + bytes(1000)))
    assert cause in refusal(tmp_path / "lie.spz")


@pytest.fixture
def unbundled(tmp_path):
    with zipfile.ZipFile(written(tmp_path / "bundle.sog")) as archive:
        archive.extractall(tmp_path / "folder")
    return tmp_path / "folder/meta.json"


def change(path, **values):
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def test_a_folder_and_a_zipped_folder_read_as_the_bundle(unbundled, tmp_path):
    with zipfile.ZipFile(tmp_path / "zipped.sog", "w", zipfile.ZIP_DEFLATED) as archive:
        for path in unbundled.parent.iterdir():
            archive.write(path, f"folder/{path.name}")
    for path in (unbundled, unbundled.parent, tmp_path / "zipped.sog"):
        assert_alike(gs_addon.read(path), gs_addon.read(tmp_path / "bundle.sog"))


def test_sog_names_stay_in_their_folder(unbundled, tmp_path):
    (unbundled.parent / "quats.webp").rename(tmp_path / "quats.webp")
    assert "'quats.webp', which is missing" in refusal(unbundled)
    for name in ("../quats.webp", str(tmp_path / "quats.webp"), "C:quats.webp"):
        change(unbundled, quats={"files": [name]})
        assert "outside its folder" in refusal(unbundled)
    index = unbundled.with_name("lod-meta.json")
    tree = {"lods": {"0": {"file": 0}}}
    index.write_text(json.dumps({"lodLevels": 1, "filenames": ["../meta.json"], "tree": tree}))
    assert "outside its folder" in refusal(index)


@pytest.mark.parametrize(
    ("values", "cause"),
    [({"count": 10**8}, "too small"), ({"count": 10**12}, "limit"), ({"version": 4}, "version 4")],
)
def test_lying_sog(unbundled, values, cause):
    change(unbundled, **values)
    assert cause in refusal(unbundled)


def test_archives_that_unpack_too_far(unbundled, tmp_path, monkeypatch):
    (unbundled.parent / "quats.webp").write_bytes(bytes(40_000_000))
    with zipfile.ZipFile(
        tmp_path / "bomb.sog", "w", zipfile.ZIP_DEFLATED, compresslevel=1
    ) as archive:
        for path in unbundled.parent.iterdir():
            archive.write(path, path.name)
    assert "quats.webp unpacks to 40,000,000" in refusal(tmp_path / "bomb.sog")
    monkeypatch.setattr(validation, "MAX_UNPACKED_BYTES", 1 << 20)
    assert "more than the limit" in refusal(tmp_path / "bomb.sog")


# Not binary USD, which takes a process for each file.
@pytest.mark.parametrize("ending", [*ENDINGS[:-1], "usda", "ksplat"])
@pytest.mark.filterwarnings("error")
def test_random_damage_gives_usable_splats_or_a_message(tmp_path, ending):
    path = tmp_path / f"damaged.{ending}"
    if ending == "ksplat":
        data = data_path("data/formats/third-party/minimal.ksplat").read_bytes()
    else:
        data = written(path).read_bytes()
    for seed in range(100):
        path.write_bytes(damaged(data, ending, seed))
        try:
            splats = gs_addon.read(path)
        except SplatError as error:
            assert str(error).startswith(str(path))
        else:
            assert all(np.isfinite(array).all() for array in splats.arrays()[:5])


def test_usd_follows_names_only_inside_its_folder(tmp_path):
    scene = tmp_path / "scene" / "scene.usda"
    (scene.parent / "parts").mkdir(parents=True)
    for path in (tmp_path / "outside.usdc", scene.parent / "parts" / "inside.usdz"):
        gs_addon.write(random_splats(7), path)

    def referring_to(name):
        scene.write_text(f'#usda 1.0\ndef "Part" (references = @{name}@) {{}}\n')
        return scene

    assert len(gs_addon.read(referring_to("./parts/inside.usdz"))) == 7
    for name in ("../outside.usdc", tmp_path / "outside.usdc"):
        with pytest.raises(gs_addon.SplatError, match="outside its folder"):
            gs_addon.read(referring_to(name))
    with pytest.raises(gs_addon.SplatError, match=r"gone\.usd.*missing"):
        gs_addon.read(referring_to("gone.usd"))


def test_usd_value_clips_stay_in_the_folder_too(tmp_path):
    scene = tmp_path / "scene" / "scene.usda"
    scene.parent.mkdir()
    for path in (tmp_path / "clip.usda", scene.with_name("clip.usda")):
        path.write_text(
            '#usda 1.0\ndef "S" {\npoint3f[] positions.timeSamples = {0: [(1, 2, 3)]}\n}\n'
        )

    def with_clip(name):
        clips = f'asset[] assetPaths = [@{name}@]\nstring primPath = "/S"\n'
        clips += "double2[] active = [(0, 0)]"
        prim = (
            f'def ParticleField3DGaussianSplat "S" (clips = {{dictionary default = {{{clips}}}}})'
        )
        scene.write_text(f"#usda 1.0\n(metersPerUnit = 1)\n{prim} {{\npoint3f[] positions\n}}\n")
        return scene

    assert gs_addon.read(with_clip("./clip.usda")).means.tolist() == [[1, 2, 3]]
    assert "outside its folder" in refusal(with_clip("../clip.usda"))


@pytest.mark.everyday("TOKENS")
@pytest.mark.parametrize("place", ["the first value", "TOKENS", "PATHS"])
def test_damage_that_would_crash_usd_or_fill_the_memory(tmp_path, place):
    path = written(tmp_path / "damaged.usdc")
    data = bytearray(path.read_bytes())
    table = int.from_bytes(data[16:24], "little")
    sections = struct.iter_unpack("<16sQQ", data[table + 8 :])
    starts = {name.strip(b"\0").decode(): start for name, start, _ in sections}
    if place in starts:  # each begins with a count
        data[starts[place] + 5] = 1
    else:
        data[88] = 200
    path.write_bytes(data)
    assert "damaged" in refusal(path)


def test_a_usd_that_is_never_done_is_given_up(tmp_path, monkeypatch):
    monkeypatch.setattr("gs_addon.formats.usd_layers._PROBE_SECONDS", 0)
    assert "does not finish" in refusal(written(tmp_path / "endless.usdc"))


def test_text_in_another_encoding_is_named(tmp_path):
    (tmp_path / "wide.ply").write_text("ply\nformat ascii 1.0\n", "utf-16")
    assert "starts with b'\\xff\\xfep" in refusal(tmp_path / "wide.ply")
    (tmp_path / "local.gltf").write_text('{"name": "café"}', "cp1252")
    assert "not UTF-8" in refusal(tmp_path / "local.gltf")


def test_a_sog_zipped_with_backslashes(unbundled, tmp_path):
    with zipfile.ZipFile(tmp_path / "windows.sog", "w") as archive:
        for path in unbundled.parent.iterdir():
            archive.writestr(f"folder\\{path.name}", path.read_bytes())
    assert_alike(gs_addon.read(tmp_path / "windows.sog"), gs_addon.read(unbundled))
