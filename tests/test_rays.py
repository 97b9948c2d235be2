"""Rays through the trees of the world's shadows meet what a test of every shape would."""

import numpy as np
import pytest

from gs_addon.lighting import bvh, lanes, shapes
from gs_addon.lighting.constants import SKY_RAYS
from gs_addon.lighting.rays import TracedShadow, traced
from gs_addon.lighting.scene import Mesh
from gs_addon.lighting.shadows import LIT

WAY = np.array([0.36, -0.48, 0.8])
POINTS = np.random.default_rng(0).uniform(-1.5, 1.5, (800, 3))
TURNED = np.array([(0, -2, 0.3, 0.5), (1, 0, 0, 0), (0, 0.2, 0.7, 0.4), (0, 0, 0, 1)])
COPIES = {
    "plain": [np.eye(4)],
    "mirrored": [np.diag([-1, 1, 1, 1.0])],
    "several": [np.eye(4), TURNED, TURNED @ TURNED],
}


def seen_past(tree, matrices, is_cloud=False, opacity=(1, 1, 1)):
    """The (points, 3) light along `WAY`."""
    receivers = np.zeros((len(POINTS) // 16, lanes.RECEIVER_COLUMNS, 16), "f")
    receivers[:, :3] = POINTS.reshape(-1, 16, 3).transpose(0, 2, 1)
    copies = shapes.Copies(bvh.bounds(tree), 0, np.array(matrices), is_cloud, opacity)
    rays = np.tile(np.float32([*WAY, 0]), (1 + SKY_RAYS, 1))
    seen = traced(receivers, TracedShadow(rays, shapes.scene_tree([copies]), tree, 3, True))
    return seen.transpose(0, 2, 1).reshape(-1, 3) / LIT


def soup(count):
    random = np.random.default_rng(count)
    return random.uniform(-1, 1, (count, 1, 3)) + random.normal(0, count**-0.5, (count, 3, 3))


def tree_of(corners):
    numbers = np.arange(3 * len(corners), dtype="i").reshape(-1, 3)
    return shapes.mesh_tree(Mesh(np.float32(corners.reshape(-1, 3)), numbers, 0))


def crossings(corners, matrices):
    placed = np.concatenate([corners @ each[:3, :3].T + each[:3, 3] for each in matrices])
    a, b, c = placed.transpose(1, 0, 2)
    inverses = np.linalg.inv(np.stack([b - a, c - a, np.broadcast_to(-WAY, a.shape)], axis=2))
    u, v, t = np.einsum("tij,ptj->ipt", inverses, POINTS[:, None] - a)
    return ((u > 0) & (v > 0) & (u + v < 1) & (t > 0)).sum(axis=1)


@pytest.mark.parametrize("copies", COPIES)
@pytest.mark.parametrize("count", [2, 5, 70, 1500])
def test_each_triangle_tints_a_ray_once(count, copies):
    corners, opacity = soup(count), np.array([0.5, 0.1, 1])
    wanted = (1 - opacity) ** crossings(corners, COPIES[copies])[:, None]
    errors = np.abs(seen_past(tree_of(corners), COPIES[copies], opacity=opacity) - wanted)
    assert wanted.min() == 0 and (errors.max(axis=1) > 1 / LIT).sum() <= 2  # which graze an edge


@pytest.mark.parametrize("copies", COPIES)
def test_ellipsoids_ahead_of_a_ray_stop_it(copies):
    random, matrices = np.random.default_rng(1), COPIES[copies]
    centres, axes = random.uniform(-1, 1, (400, 3)), random.normal(0, 0.05, (400, 3, 3))
    tree = shapes.cloud_tree(np.concatenate([centres[:, None], axes], axis=1, dtype="f"))
    wanted = np.ones(len(POINTS), bool)
    for matrix in matrices:
        to_ball = np.linalg.inv(matrix[:3, :3] @ axes.transpose(0, 2, 1))
        gaps = centres @ matrix[:3, :3].T + matrix[:3, 3] - POINTS[:, None]
        gap, way = np.einsum("eij,pej->pei", to_ball, gaps), to_ball @ WAY
        is_met = (np.cross(gap, way) ** 2).sum(axis=2) < (way**2).sum(axis=1)
        wanted &= ~(is_met & ((gap * way).sum(axis=2) > 0) & (gaps @ WAY > 0)).any(axis=1)
    assert 0.3 < wanted.mean() < 0.95
    assert (seen_past(tree, matrices, is_cloud=True)[:, 0] != wanted).sum() <= 2


def test_a_copy_that_is_scaled_flat_casts_a_shadow():
    corners, flat = soup(70), [np.diag([1, 1, 0, 1.0])]
    wanted = crossings(corners, flat) == 0
    assert not wanted.all() and (seen_past(tree_of(corners), flat)[:, 0] != wanted).sum() <= 2


@pytest.mark.parametrize("bad", [np.nan, np.inf, 0])
def test_bad_triangles_and_copies_spoil_no_others(bad):
    corners, spoilt = soup(70), np.full((4, 4), bad)
    tree = tree_of(np.concatenate([np.full((3, 3, 3), bad), corners]))
    wanted = seen_past(tree_of(corners), [TURNED])
    assert np.array_equal(seen_past(tree, [spoilt, TURNED]), wanted)


@pytest.mark.parametrize("count", [2, 5, 50, 2000])
def test_boxes_that_differ_only_by_rounding_are_all_kept(count):
    """So do those of a quad's two triangles."""
    random, items = np.random.default_rng(0), np.full((count, 1, 4), 123.0)
    for _ in range(100):
        corners = np.sort(random.normal(size=(2, 1, 3)), axis=0).astype("f")
        nudged = corners.view("i") + random.integers(0, 2, (2, count, 3), dtype="i")
        assert (bvh.build(*nudged.view("f"), items, 4) == 123).all(axis=1).sum() == count


def test_nothing_casts_no_shadow():
    assert seen_past(tree_of(np.zeros((0, 3, 3))), [np.eye(4)]).min() == 1
    assert seen_past(tree_of(soup(5)), np.zeros((1, 4, 4))).min() == 1
