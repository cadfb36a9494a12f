"""The entry point: finds the command, runs it, and turns its errors into an exit status."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from elsewhere import __version__
from elsewhere.cli.options import add_force
from elsewhere.errors import ElsewhereError
from elsewhere.files import check_not_input, guarding_inputs, overwriting
from elsewhere.termination import cleaning_up

# Each command is the module of its name, with `add_arguments(parser)` and `run(args) -> int`.
# It imports the library inside `run`, so that help needs no NumPy.
COMMANDS = {
    "demo": "Run the main job on a small simulation.",
    "request": "Design the list of statistics to ask a site for.",
    "summarize": "Answer a request from a site's rows or database.",
    "estimate": "Estimate performance at other sites from their summaries.",
    "inspect": "Show how a table of statistics is understood.",
    "evaluate": "Measure performance on rows that have outcomes and predictions.",
    "benchmark": "Run the paper's benchmark on simulated sources or your own.",
    "omop": "Extract a study from an OMOP database.",
}
# The arguments that name files, in whichever command.
INPUTS = {
    "data",
    "summaries",
    "source",
    "request",
    "study",
    "cdm",
    "long_features",
    "importance",
    "mapping",
    "dictionary",
    "earlier",
}
OUTPUTS = {"out", "output", "report", "save_weights", "sign_off", "write_dictionary"}
BAD_INPUT, INTERRUPTED, CLOSED_PIPE = 2, 130, 141


def build_parser(arguments: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="elsewhere",
        description="Estimate how a prediction model will perform at another site, from its summary statistics.",
        epilog="Exit status: 0 answered, 2 bad input, 3 something was refused.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, purpose in COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=purpose)
        if name in arguments[:1]:
            module = import_module(f"elsewhere.cli.{name}")
            module.add_arguments(command)
            add_force(command)
            command.set_defaults(run=module.run)
    return parser


def _paths(args: argparse.Namespace, names: set[str]) -> list[str]:
    given = [value for name, value in vars(args).items() if name in names and value]
    return [path for value in given for path in (value if isinstance(value, list) else [value])]


def _exit_for_signal(number: int) -> None:
    """An ordinary exit lets libraries remove what they hold too, such as the workers' semaphores."""
    sys.exit(128 + number)


def _run(arguments: Sequence[str]) -> int:
    args = build_parser(arguments).parse_args(arguments)
    with cleaning_up(_exit_for_signal), guarding_inputs(_paths(args, INPUTS)), overwriting("force" in args):
        for path in _paths(args, OUTPUTS):  # Before the work, which may be long.
            check_not_input(path)
        status: int = args.run(args)
    return status


def _discard_output() -> None:
    """Python flushes standard output again on exit, which would print a traceback."""
    with suppress(io.UnsupportedOperation):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _fail(message: object) -> int:
    with suppress(OSError):
        print(f"error: {message}", file=sys.stderr)
    return BAD_INPUT


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Files and pipes get UTF-8. A terminal that lacks a character shows its code.
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    try:
        try:
            return _run(arguments)
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()
    except ElsewhereError as error:
        return _fail(error)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return INTERRUPTED
    except MemoryError:
        return _fail("There is not enough memory. Keep fewer rows or columns, or use a machine with more.")
    except BrokenPipeError:
        _discard_output()
        return CLOSED_PIPE
    except OSError as error:
        _discard_output()
        return _fail(f"Reading or writing failed: {error}. Check the disk's free space, and the permissions.")
