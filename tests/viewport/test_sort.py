import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gs_addon.core.sort import Group, far_to_near

ALONG_Z = np.array([[0.0, 0, 1, 0]])


def at_depths(depths):
    means = np.zeros((len(depths), 3), np.float32)
    means[:, 2] = depths
    return [Group(means, ALONG_Z)]


@given(
    sizes=st.lists(
        st.tuples(st.sampled_from([0, 1, 7, 1000, 70_000]), st.integers(1, 4)), max_size=3
    ),
    scale=st.sampled_from([1e-6, 1, 1e6]),
    seed=st.integers(0, 99),
)
def test_every_splat_of_every_instance_comes_once_from_far_to_near(sizes, scale, seed):
    rng = np.random.default_rng(seed)
    groups = [
        Group(
            (scale * rng.normal(size=(n, 3))).astype(np.float32),
            rng.normal(size=(copies, 4)) * (1, 1, 1, scale),
        )
        for n, copies in sizes
    ]
    depths = np.concatenate([[], *(g.means @ p[:3] + p[3] for g in groups for p in g.planes)])
    order = far_to_near(groups)
    np.testing.assert_array_equal(np.sort(order), np.arange(len(depths)))
    inversions = np.diff(depths[order])
    assert inversions.max(initial=0) < 0.02 * scale
    assert np.sum(inversions > 5e-4 * scale) <= len(depths) // 200


@pytest.mark.parametrize("stray", [1e4, -1e4, 1e30, np.inf, np.nan])
def test_a_far_stray_does_not_mix_layers_a_centimetre_apart(stray):
    depths = np.append(5 + 0.01 * np.random.default_rng(0).integers(0, 3, 5000), stray)
    order = far_to_near(at_depths(depths))
    assert np.all(np.diff(depths[order[order < 5000]]) <= 0)


def test_two_captures_a_kilometre_apart_each_keep_their_order():
    depths = np.random.default_rng(0).uniform(0, 10, 200_000) + np.repeat([0, 1000], 100_000)
    assert np.diff(depths[far_to_near(at_depths(depths))]).max() < 0.005


def test_of_equal_depths_the_first_ends_up_in_front():
    order = far_to_near(at_depths(np.ones(300_000)), pad_to=256)
    assert len(order) == 300_032
    np.testing.assert_array_equal(order[:300_000], np.arange(300_000)[::-1])
