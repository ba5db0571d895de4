"""The command line. A command is a module here with `add_arguments(parser)` and `run(args)`."""

import argparse
import importlib
import sys
import textwrap
from collections.abc import Sequence

from .output.terminal import abandon_output, complain, prepare_streams

COMMANDS = {
    "decode": "show what a saved or piped response says, and whether it is whole",
    "chat": "send a prompt to a model and stream the answer",
    "check": "send a server a short battery of requests, and show where it breaks its dialect",
    "translate": "rewrite a response in another dialect",
    "record": "save a piped response as a capture, with its timing",
    "serve": "replay a capture over HTTP, with faults if you like",
    "proxy": "serve clients of any dialect from one provider, and log or record each call",
    "fuzz": "check a program against splits and cuts of a capture",
}
_HELP_WIDTH = 78


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    try:
        return _main(sys.argv[1:] if argv is None else list(argv))
    except KeyboardInterrupt:
        if sys.stderr.isatty():
            print(file=sys.stderr)
        return 130
    except BrokenPipeError:
        abandon_output()
        return 141


def _main(argv: list[str]) -> int:
    # Imported here so that Ctrl-C is already handled while attrs loads.
    from ..model.errors import StreamError, TokenwireError
    from .exits import Exit, UsageError, exit_for

    prepare_streams()
    try:
        args = _parser(argv).parse_args(argv or ["--help"])
        status: int = args.run(args)
        sys.stdout.flush()
        return int(status)
    except SystemExit as stop:  # from argparse
        return int(stop.code or 0)
    except BrokenPipeError:
        raise
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except StreamError as error:
        complain(str(error))
        return int(exit_for(error))
    except (UsageError, TokenwireError, ModuleNotFoundError) as error:
        complain(str(error))
    return int(Exit.USAGE)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *details: object) -> None:
        from importlib.metadata import version  # slow to import

        print("tokenwire", version("tokenwire"))
        parser.exit()


def _parser(argv: list[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tokenwire",
        description="Decode, call, translate, record and replay LLM responses.",
        epilog="For a command's options, run: tokenwire COMMAND --help",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command_name", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name,
            help=summary,
            description=_wrapped(f"{summary[0].upper()}{summary[1:]}."),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if argv[:1] == [name]:
            module = importlib.import_module(f".{name}", __name__)
            module.add_arguments(command)
            command.epilog = _wrapped(command.epilog or "")
            command.set_defaults(run=module.run)
    return parser


def _wrapped(text: str) -> str:
    """Wrap each line but an indented one. argparse would run them all together."""
    lines = [
        line if line.startswith(" ") else textwrap.fill(line, _HELP_WIDTH, break_on_hyphens=False)
        for line in text.splitlines()
    ]
    return "\n".join(lines)
