import click

from robench.cli import options
lazy from robench.api.exporting import export


@click.command("export")
@click.argument("record")
@click.option("--to", metavar="DIR", required=True, help="A new or empty folder.")
@options.device
@options.plugin
def command(record: str, to: str, device: str) -> None:
    """Deliver a run's trained model, with its pairs and a model card."""
    click.echo(f"Exported to {export(record, to, device=device)}")
