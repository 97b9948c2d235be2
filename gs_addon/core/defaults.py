"""Defaults that the dialogs and the commands show before any kernel has loaded."""

REFIT_STEPS = 1500
DEVICES = ("auto", "gpu", "cpu")  # on which a fit can run
