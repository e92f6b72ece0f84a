"""The command line. Only Typer is imported until a command runs, so that `--help` is quick."""

import gc
import io
import sys


def main() -> None:
    """Run the command in `sys.argv`."""
    gc.set_threshold(100_000)  # importing and compiling make many objects, and next to no garbage
    from hingefit.cli.app import app

    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # an old terminal may lack ² or a user's script
    try:
        app(prog_name="hingefit")
    finally:
        gc.freeze()  # or the interpreter would search all those objects for garbage as it exits
