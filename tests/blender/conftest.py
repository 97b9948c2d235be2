import f12
import pytest
from shot import SPLATS


@pytest.fixture
def scene(bpy):
    """A small capture, ready for F12."""
    scene = f12.stage(bpy)
    f12.add(bpy, SPLATS)
    bpy.context.view_layer.update()
    return scene
