"""What differs between the supported Blender versions. No other module asks for the version."""

import bpy

VERSION = tuple(bpy.app.version)

# 5.1 crashes on opening a file of ours from 4.5, and both it and 5.0 get motion blur wrong.
IS_SUPPORTED = not (5, 0) <= VERSION < (5, 2)
HAS_NATIVE_SPLATS = VERSION >= (5, 3)
NEEDS_USE_NODES = VERSION < (5, 0)  # materials and worlds start without a node tree
HAS_POINT_CLOUD_RESIZE = VERSION >= (5, 1)
HAS_COMPOSITING_NODE_GROUP = VERSION >= (5, 0)  # before, the tree is `scene.node_tree`
HAS_COMPOSITOR_EFFECTS = VERSION >= (5, 3)
HAS_EEVEE_PANORAMAS = VERSION >= (5, 3)
SHADERS_MAY_WRITE_IMAGES = VERSION >= (5, 2)  # before, only OpenGL allows it
ANNOTATION = "annotation" if VERSION >= (5, 0) else "grease_pencil"  # a property of scenes
CYCLES_RELOADS_IMAGES = VERSION >= (5, 0)
LOOKS_END_IN_PROCESS_SPACE = VERSION < (5, 0)  # which shows under the Raw view
WORKBENCH_AVERAGES_LOG_ALPHA = VERSION < (5, 0)
QUITS_ONLY_WHEN_RELEASED = VERSION < (5, 0) and not bpy.app.binary_path  # the bpy module


def is_native(cloud: bpy.types.PointCloud) -> bool:
    """Whether Blender itself would draw these points as splats."""
    return HAS_NATIVE_SPLATS and cloud.type == "GAUSSIAN_SPLAT"
