"""The inference stage for one task. Its state is each site's interval calibration."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, MutableMapping

from oxycline.arrays import Arrays, pack, unpack
from oxycline.bus import topics
from oxycline.bus.base import Incoming, Outgoing
from oxycline.errors import BadMessage
from oxycline.messages import predictions
from oxycline.models.predictor import Predictor
from oxycline.service import metrics
from oxycline.service.runtime import Runtime
from oxycline.tasks.base import Cases, Task
from oxycline_inference.models import Models

GROUP_CASES = 2048
"""Cases are gathered across sites up to about this many, which bounds memory during a backfill."""


class InferenceStage:
    writes = (topics.PREDICTIONS,)

    def __init__(self, runtime: Runtime, task: Task, models: Models) -> None:
        self.name, self.reads = f"inference.{task.name}", (topics.features(task.name),)
        self._runtime, self._task, self._models = runtime, task, models

    def decode(self, message: Incoming) -> Arrays:
        if message.value is None:
            raise BadMessage("the value is null")
        return unpack(message.value)

    def process(self, batch: Mapping[str, list[Arrays]], state: MutableMapping[str, bytes]) -> list[Outgoing]:
        self._models.refresh()
        sites: dict[Predictor, list[str]] = defaultdict(list)
        for site in batch:
            sites[self._models.serving(site)].append(site)
        messages = []
        for predictor, names in sites.items():
            for group in _groups((site, predictor.cases(piece, site)) for site in names for piece in batch[site]):
                for (site, cases), outputs in zip(group, predictor.run([cases for _, cases in group]), strict=True):
                    settings = self._runtime.settings.site(site)
                    memory, estimates = predictor.answer(unpack(state.get(site)), cases, outputs, site, settings)
                    state[site] = pack(memory)
                    messages += predictions.outgoing(estimates)
                    metrics.PREDICTIONS.labels(self._task.name).inc(len(estimates.columns["value"]))
        return messages


def _groups(items: Iterator[tuple[str, Cases]]) -> Iterator[list[tuple[str, Cases]]]:
    group, size = [], 0
    for item in items:
        group.append(item)
        if (size := size + len(item[1].issued)) >= GROUP_CASES:
            yield group
            group, size = [], 0
    if group:
        yield group
