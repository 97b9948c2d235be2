"""The camera files of other programs, their lenses, and datasets as they come."""

import json

import numpy as np
import pytest
from camera_files import LENS, SIZE, TO_WORLD, write_colmap_text, write_nerfstudio
from foreign import fields_of, sharp_elements, write_ply
from likeness import warnings_of
from PIL import Image
from support import random_splats

import gs_addon
from gs_addon import SplatError
from gs_addon.core.camera import Camera
from gs_addon.formats import lenses
from gs_addon.formats.cameras import lined_up, read_cameras, read_dataset
from gs_addon.formats.dataset import Dataset, TrainingView
from gs_addon.photos import loading

OPENGL = TO_WORLD * (1, -1, -1, 1)
APPLIED = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
CENTRING = np.array([[0, -1, 0, 0.5], [1, 0, 0, 0], [0, 0, 1, -1], [0, 0, 0, 1]])
# Each model's parameters, and the pixel that pycolmap 4.2.1 gives for the ray (0.5, -0.4, 1).
COLMAP_LENSES = {
    "SIMPLE_PINHOLE": ("100 130 95", [180.0, 55.0]),
    "PINHOLE": ("100 90 130 95", [180.0, 59.0]),
    "SIMPLE_RADIAL": ("100 130 95 -.013", [179.734, 55.213]),
    "RADIAL": ("100 130 95 -.019 -.0", [179.61, 55.312]),
    "OPENCV": ("100 90 130 95 -.016 -.019 .001 -.01", [178.562, 59.777]),
    "OPENCV_FISHEYE": ("100 90 130 95 -.01 .01 .001 -.018", [174.368, 63.055]),
    "FULL_OPENCV": ("100 90 130 95 .007 .013 -.009 -.002 -.009 -.013 .014 .007", [180.525, 58.231]),
    "FOV": ("100 90 130 95 .9", [178.066, 60.392]),
    "SIMPLE_RADIAL_FISHEYE": ("100 130 95 .017", [174.718, 59.225]),
    "RADIAL_FISHEYE": ("100 130 95 .009 .008", [174.64, 59.288]),
    "THIN_PRISM_FISHEYE": (
        "100 90 130 95 -.017 .015 .005 .011 .015 -.006 -.004 .017",
        [174.822, 63.534],
    ),
    "RAD_TAN_THIN_PRISM_FISHEYE": (
        "100 90 130 95 -.018 .003 -.008 .013 .006 -.004 .004 .012 .002 -.018 -.005 -.003",
        [174.011, 63.492],
    ),
    "SIMPLE_DIVISION": ("100 130 95 -.1", [178.103, 56.518]),
    "DIVISION": ("100 90 130 95 -.1", [178.103, 60.366]),
    "SIMPLE_FISHEYE": ("100 130 95", [174.473, 59.421]),
    "FISHEYE": ("100 90 130 95", [174.473, 62.979]),
    "EUCM": ("100 90 130 95 .6 1.1", [174.534, 62.936]),
    "EQUIRECTANGULAR": ("256 192", [146.891, 75.002]),
}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


def write_photo(path, size=SIZE, colour=(200, 100, 50)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


def changed(path, **values):
    return write_json(path, json.loads(path.read_text()) | values)


def only_view(path):
    (view,) = read_dataset(path).views
    return view


def assert_posed(view, to_world):
    np.testing.assert_allclose(view.camera.world_to_view @ to_world, np.eye(4), atol=1e-6)


def test_the_three_files_of_nerfstudio_agree(tmp_path):
    transforms = changed(write_nerfstudio(tmp_path), applied_transform=APPLIED[:3].tolist())
    trained = CENTRING @ TO_WORLD
    trained[:3, 3] /= 4
    pose = trained * (1, -1, -1, 1)
    run = tmp_path / "outputs/scan/splatfacto/today"
    files = {
        run / "dataparser_transforms.json": {
            "transform": (CENTRING @ APPLIED)[:3].tolist(),
            "scale": 0.25,
        },
        tmp_path / "exports/transforms_train.json": [
            {"file_path": "/far/my photo.png", "transform": pose[:3].tolist()}
        ],
        tmp_path / "path.json": {
            "render_width": 64,
            "render_height": 48,
            "camera_path": [{"camera_to_world": pose.ravel().tolist(), "fov": 43.6028}],
        },
    }
    for path, content in files.items():
        view = only_view(write_json(path, content))
        assert_posed(view, trained)
        assert view.camera.fy == pytest.approx(LENS[1], 1e-5)
    assert_posed(lined_up(read_dataset(transforms, False), "Z", "nerfstudio").views[0], trained)


def test_a_converted_dataset_follows_the_frame_of_its_capture(tmp_path):
    pose = APPLIED @ np.diag([1, -1, -1, 1])  # upright in COLMAP's frame
    frames = [{"file_path": "a", "transform_matrix": pose.tolist()}]
    path = changed(
        write_nerfstudio(tmp_path), frames=frames, applied_transform=APPLIED[:3].tolist()
    )
    assert_posed(lined_up(read_dataset(path), "NEGATIVE_Y", "").views[0], np.eye(4))
    assert_posed(lined_up(read_dataset(path), "Z", "").views[0], APPLIED)


def test_a_converted_dataset_starts_from_the_points_of_its_model(tmp_path):
    write_colmap_text(tmp_path / "colmap")
    path = changed(write_nerfstudio(tmp_path), applied_transform=APPLIED[:3].tolist())
    assert read_dataset(path).points.tolist() == [[1, 3, -2]]


def test_distortion_as_a_list(tmp_path):
    path = changed(write_nerfstudio(tmp_path), distortion_params=[0.1, 0, 0, 0, 0, 0.2])
    assert only_view(path).distortion == {"k1": 0.1, "p2": 0.2}


@pytest.mark.parametrize("spreadsheet", [False, True])
def test_reality_capture(tmp_path, spreadsheet):
    write_photo(tmp_path / "images/a.png")
    text = "#name,x,y,alt,heading,pitch,roll,f,px,py,k1,t1\na.png,1,2,3,90,90,0,18,0.125,0,0.5,2\n"
    if spreadsheet:
        text = "\ufeff" + text.replace(",", ";").replace("0.", "0,").replace("\n", "\r\n\r\n")
    (tmp_path / "cameras.csv").write_text(text, "utf-8")
    view = only_view(tmp_path)
    looking_east = [[0, 0, 1, 1], [-1, 0, 0, 2], [0, -1, 0, 3], [0, 0, 0, 1]]
    assert_posed(view, looking_east)
    assert (view.camera.fx, view.camera.cx, view.distortion) == (32, 40, {"k1": 0.5, "p2": 2})


def test_metashape(tmp_path):
    def numbers(values):
        return " ".join(map(str, np.ravel(values)))

    (tmp_path / "a.xml").write_text(f"""<document><chunk><sensors><sensor id="3" type="frame">
        <resolution width="64" height="48"/><calibration class="initial"><f>1</f></calibration>
        <calibration class="adjusted"><f>60</f><b1>10</b1><cx>-2</cx><cy>3</cy><p1>0.1</p1>
        </calibration></sensor></sensors><cameras><camera sensor_id="3" label="unaligned"/><group>
        <camera sensor_id="3" label="a.JPG"><transform>{numbers(TO_WORLD)}</transform></camera>
        </group></cameras><transform><rotation>{numbers(APPLIED[:3, :3])}</rotation>
        <scale>2</scale></transform></chunk></document>""")
    view, warned = warnings_of(only_view, tmp_path / "a.xml")
    expected = APPLIED @ TO_WORLD
    expected[:3, 3] *= 2
    assert_posed(view, expected)
    camera = view.camera
    assert (view.name, camera.fx, camera.fy, camera.cx, camera.cy) == ("a", *LENS)
    assert view.distortion == {"p2": 0.1} and "1 of its photos are not aligned" in warned


def test_polycam(tmp_path):
    frame = dict(zip(("width", "height", "fx", "fy", "cx", "cy"), SIZE + LENS, strict=True))
    frame |= {f"t_{row}{column}": OPENGL[row, column] for row in range(3) for column in range(4)}
    for name in ("cameras/5", "corrected_cameras/5", "corrected_cameras/7"):
        path = write_json(tmp_path / f"keyframes/{name}.json", frame)
    write_photo(photo := tmp_path / "keyframes/corrected_images/7.jpg")
    for dataset in map(read_dataset, (tmp_path, path)):
        assert ([view.image for view in dataset.views], dataset.up_axis) == ([None, photo], "Y")
        assert_posed(dataset.views[1], TO_WORLD)


def test_cameras_in_splat_files(tmp_path):
    splats = random_splats(9)
    sharp = write_ply(tmp_path / "a.ply", vertex=fields_of(splats), **sharp_elements())
    assert read_cameras(sharp)["a"].fx == 500
    gs_addon.write(splats, usd := tmp_path / "a.usda")
    with pytest.raises(SplatError, match="no cameras"):
        read_cameras(usd)
    placed = "double3 xformOp:translate = (1, 2, 3)\n"
    placed += 'uniform token[] xformOpOrder = ["xformOp:translate"]'
    usd.write_text(f'{usd.read_text()}\ndef Camera "Eye" {{\n{placed}\n}}\n')
    camera = read_cameras(usd)["Eye"]
    assert [*camera.eye, camera.fx / camera.width] == pytest.approx([1, 2, 3, 50 / 20.955], 1e-3)


@pytest.mark.parametrize("model", COLMAP_LENSES)
def test_each_lens_agrees_with_colmap_and_is_undone(tmp_path, model):
    numbers, pixel = COLMAP_LENSES[model]
    write_colmap_text(tmp_path).write_text(f"7 {model} 256 192 {numbers}\n")
    columns, rows = np.meshgrid(np.arange(256), np.arange(192))
    (tmp_path / "images").mkdir()
    Image.fromarray(np.uint8(np.dstack([columns, rows, rows]))).save(
        tmp_path / "images/my photo.png"
    )
    view = only_view(tmp_path)
    assert lenses.project(view, np.array([[0.5, -0.4, 1]]))[0] == pytest.approx(pixel, abs=1e-3)
    # Each pixel's colour tells where in the photo it came from.
    for target in loading.load([view], 128):
        camera = target.camera
        seen = np.ones(target.pixels.shape[:2], bool) if target.ignored is None else ~target.ignored
        y, x = np.argwhere(seen)[::7].T
        rays = np.c_[
            (x + 0.5 - camera.cx) / camera.fx, (y + 0.5 - camera.cy) / camera.fy, x * 0 + 1
        ]
        to_photo = view.camera.world_to_view[:3, :3] @ camera.world_to_view[:3, :3].T
        errors = lenses.project(view, rays @ to_photo.T) - 0.5 - target.pixels[y, x, :2]
        # Halving the photo rounds every colour up by a half. Its outermost pixels are repeated.
        assert np.abs(errors + 0.5).max() < 1.51 and np.abs(errors + 0.5).mean() < 0.3


@pytest.mark.parametrize(
    "mask", ["masks/my photo.png.png", "mask/my photo.jpg", "images/my photo.mask.png"]
)
def test_resized_and_missing_photos_and_masks(tmp_path, mask):
    listing = write_colmap_text(tmp_path).with_name("images.txt")
    listing.write_text(listing.read_text() + "4 1 0 0 0 0 0 0 7 gone.png\n")
    write_photo(tmp_path / "images_2/my photo.png", (32, 24))
    write_photo(tmp_path / mask, colour=(0, 0, 0))
    write_photo(tmp_path / "images_2/stray.png")
    views, warned = warnings_of(loading.usable, read_dataset(tmp_path).views)
    assert "left out: images_2/stray.png" in warned
    (target,) = loading.load(views, 100)
    assert (target.camera.fx, target.camera.cy, target.ignored.sum()) == (35, 13.5, 32 * 24)
    assert all(
        f"1 of 2 photos {what}" in warned
        for what in ("are missing", "have been resized", "have masks")
    )


def test_a_dataset_keeps_its_own_test_split(tmp_path):
    def tested(path, every=None):
        return [v.name for v in loading.split(read_dataset(path).views, every) if v.is_test]

    path = write_nerfstudio(tmp_path)
    frames = [{"file_path": name, "transform_matrix": OPENGL.tolist()} for name in "abc"]
    assert tested(changed(path, frames=frames, test_filenames=["./b"])) == ["b"]
    assert tested(path, every=2) == ["a", "c"]
    changed(path, test_filenames=None, frames=frames[2:]).rename(tmp_path / "transforms_test.json")
    changed(write_nerfstudio(tmp_path), frames=frames[:2]).rename(
        tmp_path / "transforms_train.json"
    )
    assert tested(tmp_path) == ["c"]


def test_the_largest_colmap_model_is_taken(tmp_path):
    write_colmap_text(tmp_path).parent.rename(larger := tmp_path / "sparse/1")
    write_colmap_text(tmp_path)
    with (larger / "images.txt").open("a") as listing:
        listing.write("4 1 0 0 0 0 0 0 7 more.png\n")
    cameras, warned = warnings_of(read_cameras, tmp_path)
    assert len(cameras) == 2 and "sparse/1/cameras.txt, and not sparse/0" in warned


@pytest.mark.parametrize("length", [10, 2000])
def test_the_near_plane_cuts_nothing_along_a_street(length):
    """The walls are two metres to either side of a walk of any length."""
    rng = np.random.default_rng(0)
    walls = rng.uniform((-1, -1.5, 0), (1, 3, length), (3000, 3))
    walls[:, 0] = 2 * np.sign(walls[:, 0])
    camera = Camera(64, 48, np.eye(4), 40, 40, 32, 24)
    views = [TrainingView("", camera.recentred((0, 0, -z))) for z in np.linspace(0, length, 200)]
    dataset, _ = loading.centred(Dataset(views, points=walls, colours=np.ones_like(walls)))
    assert 0.05 < dataset.views[0].camera.near < 0.5
