"""`models`: see and change what is served."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

if TYPE_CHECKING:
    from oxycline_cli.registry import Desk

app = Typer()
models = Typer(help="List, publish, promote, roll back and pin models.", no_args_is_help=True)
app.add_typer(models, name="models")

DEFAULT = Path("oxycline.yaml")
Config = Annotated[Path, Option("--config", "-c", help="The settings file.")]
Version = Annotated[str, Argument(help="As `models list --all` shows it.", show_default=False)]
TaskName = Annotated[str, Argument(metavar="TASK", show_default=False)]
GROUP_HELP = "A group, or a site that stands alone. Needed if the task has several."
Group = Annotated[str | None, Option(help=GROUP_HELP)]
Reason = Annotated[str, Option(help="Kept with the announcement.")]
Force = Annotated[bool, Option("--force", help="Even if it lost to a baseline in training, or the group is pinned.")]


def _at_desk(config: Path, work: Callable[["Desk"], Awaitable[None]]) -> None:
    import asyncio

    from oxycline_cli.registry import with_desk

    asyncio.run(with_desk(config, work))


@models.command("list")
def list_(
    config: Config = DEFAULT,
    everything: Annotated[bool, Option("--all", help="Every announcement, not only those that stand.")] = False,
) -> None:
    """Print what each group serves, as CSV."""
    _at_desk(config, lambda desk: desk.list(everything))


@models.command()
def show(version: Version, config: Config = DEFAULT) -> None:
    """Print a model's manifest, announcements, gate scores and live skill, as JSON."""
    _at_desk(config, lambda desk: desk.show(version))


@models.command()
def decisions(config: Config = DEFAULT) -> None:
    """Print the trainer's decisions with their scores, as JSON lines."""
    _at_desk(config, lambda desk: desk.decisions())


@models.command()
def publish(
    bundle: Annotated[Path, Argument(metavar="DIR", help="A bundle written by `train`.", show_default=False)],
    config: Config = DEFAULT,
    reason: Reason = "published by hand",
) -> None:
    """Put a bundle in the registry and print its version. Nothing serves it until it is promoted."""
    _at_desk(config, lambda desk: desk.publish(bundle, reason))


@models.command()
def promote(
    version: Version,
    config: Config = DEFAULT,
    group: Group = None,
    reason: Reason = "promoted by hand",
    force: Force = False,
) -> None:
    """Serve a published model. It does not pass through the gate."""
    _at_desk(config, lambda desk: desk.promote(version, group, reason, force))


@models.command()
def rollback(
    task: TaskName,
    config: Config = DEFAULT,
    group: Group = None,
    to: Annotated[str | None, Option(help="A version, or `baseline`. Defaults to the one before.")] = None,
    reason: Reason = "rolled back by hand",
) -> None:
    """Go back to an earlier model."""
    _at_desk(config, lambda desk: desk.rollback(task, group, to, reason))


@models.command()
def pin(task: TaskName, config: Config = DEFAULT, group: Group = None, reason: Reason = "pinned by hand") -> None:
    """Keep what a group serves now: the trainer will neither replace nor withdraw it."""
    _at_desk(config, lambda desk: desk.pin(task, group, True, reason))


@models.command()
def unpin(task: TaskName, config: Config = DEFAULT, group: Group = None, reason: Reason = "unpinned by hand") -> None:
    """Hand a group back to the trainer."""
    _at_desk(config, lambda desk: desk.pin(task, group, False, reason))


@models.command()
def export(version: Version, out: Annotated[Path, Argument(metavar="DIR")], config: Config = DEFAULT) -> None:
    """Write a model as a folder, for `predict` or `evaluate`."""
    _at_desk(config, lambda desk: desk.export(version, out))


@models.command()
def key(config: Config = DEFAULT) -> None:
    """Print the public key, for `registry.public_key` on an edge node."""
    from oxycline.registry.keys import public_text
    from oxycline.settings.load import load

    print(public_text(load(config)))
