"""Entry point of the extension. The imports wait, so that pytest can collect this folder."""


def register() -> None:
    from . import gs_addon

    gs_addon.register()


def unregister() -> None:
    from . import gs_addon

    gs_addon.unregister()
