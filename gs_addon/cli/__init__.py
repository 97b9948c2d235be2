"""The `gs-addon` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
from collections.abc import Sequence

from ..core.errors import SplatError
from . import compare, console, convert, demo, fit, info, render

COMMANDS = {
    "demo": demo,
    "info": info,
    "convert": convert,
    "render": render,
    "compare": compare,
    "fit": fit,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gs-addon", description="Work with Gaussian splat files.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    console.accept_any_text()
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except (SplatError, OSError) as error:
        console.complain(str(error))
        return 1
    except MemoryError:
        console.complain("there is not enough memory for this")
        return 1
    except KeyboardInterrupt:
        console.complain("stopped")
        return 130
    return 0
