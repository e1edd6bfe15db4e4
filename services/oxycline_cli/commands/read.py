"""`read` and `send`."""

from typing import Annotated

from typer import Option, Typer

from oxycline_cli.inputs import Files, say, takes_files

app = Typer()


@app.command()
@takes_files
def read(files: Files) -> None:
    """Print the readings in files, in our units and with quality flags."""
    import numpy as np

    from oxycline import quality, times, variables
    from oxycline.readings import merge
    from oxycline.settings.sites import Site
    from oxycline_cli.output import print_csv

    def table(site: str, rows: np.ndarray) -> dict[str, np.ndarray]:
        _, rows = quality.check({}, rows, Site(), times.now())
        rows = rows.take(np.argsort(rows["time"], kind="stable"))
        return {
            "time": rows["time"],
            "site": np.full(len(rows), site, object),
            "depth_m": rows["depth"],
            "variable": variables.NAMES[rows["variable"]],
            "value": rows["value"],
            "unit": variables.UNITS[rows["variable"]],
            "flag": rows["flag"],
        }

    print_csv(table(block.site, block.rows) for block in merge(files.read()))


@app.command()
@takes_files
def send(
    files: Files,
    url: Annotated[str, Option(envvar="OXYCLINE_URL", help="The gateway.")] = "http://127.0.0.1:8470",
    token: Annotated[str | None, Option(envvar="OXYCLINE_TOKEN", help="The site's token, or the writer's.")] = None,
) -> None:
    """Send files to a running system, merged in time order."""
    from oxycline_cli import client

    say(f"{client.send(files.read(), url, token):,} readings stored")
