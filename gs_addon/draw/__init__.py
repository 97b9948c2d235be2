"""Draws splats with the `gpu` module. Knows nothing of scenes, objects or windows."""
