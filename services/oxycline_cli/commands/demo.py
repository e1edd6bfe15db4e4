"""`demo`."""

from typing import Annotated

from typer import Option, Typer

app = Typer()


@app.command()
def demo(
    once: Annotated[bool, Option("--once", help="Exit after the summary.")] = False,
    port: Annotated[int, Option(help="0 takes any free port.", min=0, max=65535)] = 0,
    kafka: Annotated[str | None, Option(metavar="HOST:PORT", help="Run on this broker, as from `make kafka`.")] = None,
) -> None:
    """Run the whole system on simulated sites, with no broker or account."""
    import asyncio

    from oxycline_cli.demo.run import run

    asyncio.run(run(once, port, kafka))
