"""`evaluate`."""

from typer import Typer

from oxycline_cli.commands.train import THREADS, BundleFolder
from oxycline_cli.inputs import Files, say, takes_files

app = Typer()


@app.command()
@takes_files
def evaluate(bundle: BundleFolder, files: Files) -> None:
    """Score a bundle on files, beside the baselines."""
    import numpy as np

    from oxycline import features, times, variables
    from oxycline.models.predictor import Predictor
    from oxycline.models.scoring import MODEL, rmse, score
    from oxycline_cli.output import print_csv

    predictor = Predictor.load(bundle, THREADS, unproven=True)
    scored = score(predictor, features.of_record(predictor.task, files.read()))
    if predictor.manifest and (seen := scored.rows["time"] <= times.micros(predictor.manifest.last)).any():
        say(f"{seen.mean():.0%} of these outcomes are no later than the training data, which flatters the model.")
    lines = []
    for code in np.unique(scored.rows["variable"]):
        part = scored.where(scored.rows["variable"] == code)
        for name, guess in part.guesses.items():
            error = guess - part.rows["truth"]
            coverage = part.coverage() if name == MODEL else np.nan
            lines.append((variables.NAMES[code], name, len(error), rmse(error), np.abs(error).mean(), coverage))
    names = ("variable", "method", "count", "rmse", "mae", "coverage")
    print_csv([dict(zip(names, map(np.array, zip(*lines, strict=True)), strict=True))])
