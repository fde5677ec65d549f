"""The command line. Each command parses, calls the library and prints."""

from typing import Any

import click

from robench.cli import (
    cache,
    compare,
    evaluate,
    export,
    fetch,
    generate,
    init,
    leaderboard,
    listing,
    report,
    review,
    run,
    shortcuts,
)
from robench.errors import CheckFailed, InputError


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise
        except CheckFailed as error:
            click.echo(str(error), err=True)
            context.exit(1)
        except (InputError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            context.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="robench")
def main() -> None:
    """Measure how robust a text classifier is, and whether training on counterfactuals helps."""


for module in (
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
