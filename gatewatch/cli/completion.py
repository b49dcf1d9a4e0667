"""`gatewatch completion`."""

import click
from click.shell_completion import get_completion_class


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the completion script for a shell.

    For bash or zsh, add `eval "$(gatewatch completion bash)"` to its start-up file.
    For fish, add `gatewatch completion fish | source`.
    """
    script = get_completion_class(shell)
    assert script is not None
    click.echo(script(ctx.find_root().command, {}, "gatewatch", "_GATEWATCH_COMPLETE").source())
