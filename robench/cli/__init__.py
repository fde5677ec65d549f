"""The command line. Each command parses, calls the library and prints."""

import io
import os
import sys
import traceback
from typing import Any

import click

from robench.cli import (
    cache,
    compare,
    evaluate,
    export,
    fetch,
    generate,
    harden,
    init,
    leaderboard,
    listing,
    report,
    review,
    run,
    scan,
    shortcuts,
)
from robench.errors import CheckFailed, InputError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a label need not fit the terminal's encoding
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(context)
        except click.ClickException, click.exceptions.Exit:
            raise
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush fails too
            context.exit(141)
        except KeyboardInterrupt:
            click.echo("\nStopped. What was finished is kept.", err=True)
            context.exit(130)
        except CheckFailed as error:
            click.echo(str(error), err=True)
            context.exit(1)
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            context.exit(2)
        except Exception:  # 1 would read as a gate that failed
            traceback.print_exc()
            context.exit(3)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="robench")
def main() -> None:
    """Measure how robust a text classifier is, and whether training on counterfactuals helps."""


for module in (
    scan,
    harden,
    run,
    evaluate,
    generate,
    review,
    shortcuts,
    leaderboard,
    compare,
    report,
    listing,
    init,
    export,
    fetch,
    cache,
):
    main.add_command(module.command)
