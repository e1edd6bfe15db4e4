"""Frames a second on one core: the default ensemble as it is served, against three ViT-S/16 in PyTorch."""

import time
from collections.abc import Callable

import torch

from oxycline import features, tasks, times
from oxycline.models.predictor import Predictor
from oxycline.tasks.optode.paper import backbone
from oxycline.training.train import train

PEER_BATCH = 4


def _rate(work: Callable[[], object], frames: int, repeats: int) -> float:
    """By CPU time, so that other work on the machine counts against neither side."""
    work()
    start = time.process_time()
    for _ in range(repeats):
        work()
    return frames * repeats / (time.process_time() - start)


def optode_vs_paper() -> dict[str, float]:
    """Ours goes from pixels to intervals and states. The peer runs only its backbones. Weights do not affect speed."""
    torch.set_num_threads(1)
    task = tasks.get("optode")
    record = task.simulate("film", times.now(), 0)
    predictor = Predictor.of(train(task, features.of_record(task, record), options={"steps": 4}), unproven=True)
    ours = _rate(lambda: list(predictor.predict(features.of_record(task, record))), len(record[0].frames), 2)

    members, images = [backbone("vit", "random").eval() for _ in range(3)], torch.rand(PEER_BATCH, 3, 224, 224)
    with torch.inference_mode():
        peer = _rate(lambda: [member(images) for member in members], PEER_BATCH, 2)
    return {"ours": ours, "peer": peer, "ratio": ours / peer}


if __name__ == "__main__":
    print(optode_vs_paper())
