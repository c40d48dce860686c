"""The `smr` command. Each module under `commands` is a subcommand, imported only when it is used."""

import importlib
import io
import math
import os
import pkgutil
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from smr_edge.core.errors import InputError, OperationError

_LAB_LIBRARIES = {
    *("SALib", "imblearn", "jinja2", "joblib", "matplotlib", "numba", "onnx"),
    *("pandas", "pyarrow", "scipy", "seuif97", "skl2onnx", "sklearn", "threadpoolctl"),
}


class _Command(TyperCommand):
    def invoke(self, ctx: Any) -> Any:
        """Refuse infinity and NaN, which an option without both `min` and `max` would take."""
        for parameter in self.params:
            given = ctx.params.get(parameter.name)
            for value in given if isinstance(given, list | tuple) else [given]:
                if isinstance(value, float) and not math.isfinite(value):
                    raise InputError(f"{parameter.opts[0]} takes a finite number, not {value}")
        return super().invoke(ctx)


class PackageGroup(TyperGroup):
    """A group whose subcommands are the modules of a package."""

    def __init__(self, name: str, package: str) -> None:
        self._package = importlib.import_module(package)
        super().__init__(name=name, help=self._package.__doc__, no_args_is_help=True, rich_markup_mode=None)

    def list_commands(self, ctx: Any) -> list[str]:
        """The package's public modules, with hyphens for underscores."""
        names = (module.name for module in pkgutil.iter_modules(self._package.__path__))
        return sorted(name.replace("_", "-") for name in names if not name.startswith("_"))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        """Import a subcommand's module, and make a command of it, or a group if it is a package."""
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{self._package.__name__}.{cmd_name.replace('-', '_')}")
        if hasattr(module, "__path__"):
            return PackageGroup(cmd_name, module.__name__)
        app = typer.Typer(add_completion=False, rich_markup_mode=None)
        app.command(cmd_name, cls=_Command)(module.command)
        return typer.main.get_command(app)

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Insert the package's `DEFAULT` command, if it has one and the arguments name no command.

        That is so if there are none, or if the first is an option or a path. Any other word is left alone, so
        that a misspelled command is reported as one.
        """
        default = getattr(self._package, "DEFAULT", None)
        first = args[0] if args else "-"
        if default and first not in ("--help", *self.list_commands(ctx)):
            is_word = first.replace("-", "_").isidentifier() and not first.startswith("-")
            if not is_word or os.path.exists(first):
                args = [default, *args]
        return super().parse_args(ctx, args)


def _print_version(asked: bool) -> None:
    if asked:
        from smr_edge.core.release import this_release

        print(f"smr-edge {this_release()}")
        raise typer.Exit


def _root_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the release and exit.")
    ] = False,
) -> None:
    """Declares the options that come before a subcommand. Typer makes options from a signature only."""


def _root_command() -> TyperGroup:
    options = typer.Typer(add_completion=False, rich_markup_mode=None)
    options.command()(_root_options)
    root = PackageGroup("smr", "smr_tools.commands")
    root.params += typer.main.get_command(options).params
    return root


def main(arguments: list[str] | None = None) -> None:
    run_command(_root_command(), arguments, "smr")


def run_command(root: TyperGroup, arguments: list[str] | None, program: str) -> None:
    """Run one command. A failure becomes one message, and exit status 1 (it failed) or 2 (bad input)."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # units such as °C, on a terminal that knows only ASCII
    try:
        root.main(arguments, prog_name=program)
    except OperationError as error:
        _fail(str(error), 1)
    except InputError as error:
        _fail(str(error), 2)
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), 2)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _LAB_LIBRARIES:
            raise
        _fail(f"this command needs the lab extra ({error.name} is missing): pip install '.[lab]'", 2)


def _fail(message: str, status: int) -> None:
    print(f"smr: {message}", file=sys.stderr)
    sys.exit(status)
