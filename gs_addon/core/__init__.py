"""Splats, cameras and their mathematics. Needs numpy and numba only."""
