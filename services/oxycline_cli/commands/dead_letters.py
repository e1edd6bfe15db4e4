"""`dead-letters`: see what could not be processed, and send it again."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, FileBinaryRead, Option, Typer

from oxycline.errors import UserError
from oxycline_cli.commands.models import DEFAULT, Config

if TYPE_CHECKING:
    from oxycline_cli.dead_letters import Office

app = Typer()
letters = Typer(help="List, show and replay messages that could not be processed.", no_args_is_help=True)
app.add_typer(letters, name="dead-letters")

Site = Annotated[str | None, Option(help="Only those with this key.")]
Service = Annotated[str | None, Option(help="Only those that this service or stage refused.")]


def _at_office(config: Path, work: Callable[["Office"], Awaitable[None]]) -> None:
    import asyncio

    from oxycline_cli.dead_letters import with_office

    asyncio.run(with_office(config, work))


@letters.command("list")
def list_(
    config: Config = DEFAULT,
    site: Site = None,
    service: Service = None,
    everything: Annotated[bool, Option("--all", help="Also those that have been replayed.")] = False,
) -> None:
    """Print them as CSV, oldest first."""
    _at_office(config, lambda office: office.print_list(office.select(site, service, replayed=everything)))


@letters.command()
def show(id_: Annotated[str, Argument(metavar="ID", show_default=False)], config: Config = DEFAULT) -> None:
    """Print a message's own bytes."""
    _at_office(config, lambda office: office.show(id_))


@letters.command()
def replay(
    ids: Annotated[list[str] | None, Argument(metavar="[ID]...", show_default=False)] = None,
    config: Config = DEFAULT,
    everything: Annotated[bool, Option("--all", help="All that have not been replayed, except alerts.")] = False,
    site: Site = None,
    service: Service = None,
    mended: Annotated[FileBinaryRead | None, Option("--with", help="Send this file in one message's place.")] = None,
) -> None:
    """Send them again, once the cause is mended."""
    from oxycline.messages.dead_letters import MAX_VALUE_BYTES

    if bool(ids) == everything or (ids and (site or service)):
        raise UserError("give either ids, or --all with any of --site and --service")
    value = mended.read(MAX_VALUE_BYTES + 1) if mended else None
    if value is not None and (len(ids or ()) != 1 or len(value) > MAX_VALUE_BYTES):
        raise UserError(f"--with takes one id, and a file of at most {MAX_VALUE_BYTES} bytes")
    _at_office(config, lambda office: office.replay(ids or office.safe_to_replay(site, service), value))
