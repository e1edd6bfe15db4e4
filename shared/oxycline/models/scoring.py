"""Score a predictor on a record, beside its task's baselines."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from oxycline.arrays import Arrays, join
from oxycline.errors import UserError
from oxycline.models.predictor import Predictor
from oxycline.settings.sites import Site
from oxycline.tasks.base import look_up

MODEL = "model"


def rmse(error: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(error))))


def relative_errors(variable: np.ndarray, truth: np.ndarray, guesses: Arrays) -> dict[str, float]:
    """Each guess's RMSE over the best baseline's; over several variables, the geometric mean of those ratios."""
    logs = {
        name: np.mean([np.log(rmse((guess - truth)[variable == code]) + 1e-12) for code in np.unique(variable)])
        for name, guess in guesses.items()
    }
    best = min(log for name, log in logs.items() if name != MODEL)
    return {name: round(float(np.exp(log - best)), 4) for name, log in logs.items()}


@dataclass(frozen=True)
class Scored:
    """One row for each prediction whose outcome is known."""

    rows: Arrays
    """`site`, `issued`, `time`, `depth_m`, `variable`, `lower`, `upper`, `truth`, and the task's own columns."""
    guesses: Arrays
    """The model's values, and each baseline's."""

    def where(self, keep: np.ndarray) -> "Scored":
        return Scored(*({name: column[keep] for name, column in table.items()} for table in (self.rows, self.guesses)))

    def relative_errors(self) -> dict[str, float]:
        return relative_errors(self.rows["variable"], self.rows["truth"], self.guesses)

    def coverage(self) -> float:
        """The share of stated intervals that held."""
        lower, truth, upper = (self.rows[name][~np.isnan(self.rows["lower"])] for name in ("lower", "truth", "upper"))
        return float(np.mean((lower <= truth) & (truth <= upper))) if len(truth) else np.nan


def score(predictor: Predictor, features: Mapping[str, list[Arrays]]) -> Scored:
    """Predict as the stream would, and set each prediction beside what happened."""
    parts: list[Scored] = []
    for site, pieces in features.items():
        memory: Arrays = {}
        mine, channels, seen = [], [], []
        for piece in pieces:
            cases = predictor.cases(piece, site)
            memory, estimates = predictor.answer(memory, cases, predictor.run([cases])[0], site, Site())
            wanted = np.broadcast_to(cases.wanted, cases.shape)
            baselines = predictor.task.baselines(cases, predictor.config)
            guesses = {name: cases.from_model(outputs["value"])[wanted] for name, outputs in baselines.items()}
            rows = estimates.extra | estimates.columns | {"site": np.full(wanted.sum(), site, object)}
            mine.append(Scored(rows, {MODEL: rows.pop("value"), **guesses}))
            channels.append(cases.channel[wanted])
            seen.append(cases.outcomes)
        if mine:
            whole = _concatenate(mine)
            whole.rows["truth"] = look_up(join(*seen), whole.rows["time"], np.concatenate(channels))
            parts.append(whole.where(np.isfinite(whole.rows["truth"] + sum(whole.guesses.values()))))
    if not any(len(part.rows["truth"]) for part in parts):
        raise UserError(f"nothing to score: the files need {predictor.task.needs}, and the outcomes to compare with")
    return _concatenate(parts)


def _concatenate(parts: list[Scored]) -> Scored:
    return Scored(
        {name: np.concatenate([part.rows[name] for part in parts]) for name in parts[0].rows},
        {name: np.concatenate([part.guesses[name] for part in parts]) for name in parts[0].guesses},
    )
