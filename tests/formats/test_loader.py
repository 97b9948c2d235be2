from support import random_splats

import gs_addon
from gs_addon.formats.sequence import Loader

ORIGIN = (0.0, 0.0, 0.0)


def test_a_file_is_kept_until_it_changes_or_goes_unused(tmp_path):
    first, second = paths = [tmp_path / f"take{number}.ply" for number in (1, 2)]
    for path in paths:
        gs_addon.write(random_splats(5), path)
    loader = Loader()
    before = [loader.get(path, ORIGIN) for path in paths]
    loader.forget_unused()
    assert loader.get(second, ORIGIN) is before[1]
    loader.forget_unused()
    assert loader.get(second, ORIGIN) is before[1]
    assert loader.get(first, ORIGIN) is not before[0]
    gs_addon.write(random_splats(6), second)
    assert len(loader.get(second, ORIGIN)) == 6
