"""A fit's steps as compute shaders, which are in `shaders/fit`. All of it needs a GPU context.

`worker.py` gives it one in a second Blender, for `fit.gpu_backend`.
"""
