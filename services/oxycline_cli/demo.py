"""The demo: simulated sites, models trained on the spot, and their records replayed through the real services."""

import asyncio
import tempfile
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from rich.console import Console
from rich.table import Table

from oxycline import features, tasks, times, variables
from oxycline.bus import topics
from oxycline.messages import predictions
from oxycline.models.predictor import Predictor
from oxycline.models.scoring import MODEL, Scored, rmse, score
from oxycline.readings import Readings
from oxycline.service import host
from oxycline.service.runtime import Runtime
from oxycline.tasks.base import Task
from oxycline.training.train import train
from oxycline_cli import client
from oxycline_cli.inputs import say
from oxycline_cli.progress import progress
from oxycline_cli.services import factories

SITES = {"profile": ("simulated-fjord", "simulated-lake")}


async def run(once: bool, port: int) -> None:
    with tempfile.TemporaryDirectory(prefix="oxycline-demo-") as folder:
        config = Path(folder, "oxycline.yaml")
        sites = {site: {"tasks": [task]} for task, names in SITES.items() for site in names}
        settings: dict[str, Any] = {"log_level": "warning", "sites": sites, "inference": {"models": []}}
        config.write_text(yaml.safe_dump(settings))
        runtime = host.start(config)
        async with host.hosting(runtime, factories(), port) as url:
            say(f"Oxycline is running at {url}. All data here is simulated.")
            for name, names in SITES.items():
                task = tasks.get(name)
                past, later = _record(task, names)
                await asyncio.to_thread(_train, task, past, Path(folder, name))
                settings["inference"]["models"].append({"task": name, "path": name})
                config.write_text(yaml.safe_dump(settings))
                runtime.config.refresh()
                scored = score(Predictor.load(Path(folder, name)), features.of_record(task, later))
                await asyncio.to_thread(client.send, later, url)
                await _collect(runtime, task, scored)
                if runtime.stopping:
                    return
                _show(task, scored)
            if not once:
                say(f"Still running: see {url}/metrics and {url}/openapi.json. Ctrl-C stops it.")
                await runtime.stop.wait()


def _record(task: Task, sites: tuple[str, ...]) -> tuple[list[Readings], list[Readings]]:
    """A record up to now, cut into the part to train on and the part to stream."""
    blocks = [block for seed, site in enumerate(sites) for block in task.simulate(site, times.now(), seed)]
    cut = np.quantile(np.concatenate([block.rows["time"] for block in blocks]), 0.85)
    past = [replace(block, rows=block.rows[block.rows["time"] < cut]) for block in blocks]
    return past, [replace(block, rows=block.rows[block.rows["time"] >= cut]) for block in blocks]


def _train(task: Task, past: list[Readings], folder: Path) -> None:
    with progress(f"Training {task.name}") as advance:
        options = task.recipe("default", {}).for_demo()
        train(task, features.of_record(task, past), options=options, advance=advance).write(folder)


async def _collect(runtime: Runtime, task: Task, scored: Scored) -> None:
    """Fill in the values that come out of the stream, so that the summary shows those."""

    def ids(site: Any, columns: dict[str, np.ndarray]) -> Any:
        parts = (site, columns["issued"], columns["time"], np.nan_to_num(columns["depth_m"]), columns["variable"])
        return zip(*(np.broadcast_to(part, len(columns["time"])).tolist() for part in parts), strict=True)

    waiting = {key: row for row, key in enumerate(ids(scored.rows["site"], scored.rows))}
    async with asyncio.timeout(120), aclosing(runtime.bus.follow(topics.PREDICTIONS)) as batches:
        async for batch in batches:
            for estimates in (predictions.decode(message.value) for message in batch):
                for at, key in enumerate(ids(estimates.site, estimates.columns)):
                    if estimates.task == task.name and (row := waiting.pop(key, None)) is not None:
                        scored.guesses[MODEL][row] = estimates.columns["value"][at]
            if not waiting or runtime.stopping:
                return


def _show(task: Task, scored: Scored) -> None:
    rows = scored.rows
    lead = rows["time"] - rows["issued"]
    longest = np.flatnonzero((lead == lead.max()) & (rows["site"] == rows["site"][0]))
    title = f"{task.name} at {rows['site'][0]}, {lead.max() // times.HOUR} h ahead"
    table = Table("time (UTC)", "m", "predicted", "90 % interval", "happened", task.baseline, title=title)
    for row in longest[-6:]:
        table.add_row(
            f"{times.to_datetime(rows['time'][row]):%d %b %H:%M}",
            f"{rows['depth_m'][row]:g}",
            f"{scored.guesses[MODEL][row]:.2f}",
            f"{rows['lower'][row]:.2f}-{rows['upper'][row]:.2f}",
            f"{rows['truth'][row]:.2f}",
            f"{scored.guesses[task.baseline][row]:.2f}",
        )
    errors = ", ".join(f"{name} {rmse(guess - rows['truth']):.3f}" for name, guess in scored.guesses.items())
    unit = variables.UNITS[rows["variable"][0]]
    Console().print(
        table, f"RMSE over {len(lead):,} predictions, {unit}: {errors}. Intervals held {scored.coverage():.0%}."
    )
