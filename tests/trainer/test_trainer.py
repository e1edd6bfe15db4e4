import asyncio
import signal
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pytest
from prometheus_client import REGISTRY

from oxycline import features, site_events, tasks, times
from oxycline.apart import Crashed, apart
from oxycline.archive.store import Archive
from oxycline.errors import Unavailable
from oxycline.messages.site_events import SiteEvent
from oxycline.models.bundle import Bundle
from oxycline.models.predictor import Predictor
from oxycline.registry import publisher
from oxycline.registry.catalogue import Catalogue
from oxycline.registry.store import reference
from oxycline.times import DAY, HOUR, micros, to_datetime
from oxycline_trainer import service, trainer
from oxycline_trainer.record import Record
from tests.support import records
from tests.support.records import START
from tests.support.system import eventually

SLOT = ("profile", "pen")
TINY = {"options": {"profile": {"members": 1, "steps": 120}}, "retry_hours": 0}


@pytest.fixture
def inline(monkeypatch):
    """Spare each job the seconds of starting Python and torch. The system test runs them apart."""

    async def call(function, argument, **limits):
        return resolve_name(function)(argument)

    monkeypatch.setattr(trainer, "apart", call)


async def learn(runtime):
    """One round, by a trainer that has just started."""
    fresh = trainer.Trainer(runtime)
    await fresh.check()
    while fresh.due:
        await fresh.train_next()
    return await Catalogue.read(runtime.settings, runtime.bus)


@pytest.mark.parametrize("name", tasks.TASKS)
async def test_every_task_is_trained_from_the_archive_and_judged_on_later_data(system, inline, name):
    options = {name: {"members": 1, "steps": 5}}
    runtime = system.configure(sites={"pen": {"tasks": [name]}}, trainer={"options": options})
    archive = Archive.of(runtime.settings)
    archive.write(tasks.get(name).simulate("pen", START, 0))
    catalogue = await learn(runtime)
    [decision] = archive.decisions(name, "pooled" if name == "river" else "pen")
    assert decision.outcome in ("promoted", "rejected"), decision.reason
    assert decision.predictions >= 48, decision.reason
    assert decision.data_from < decision.judged_from < decision.data_until
    assert bool(catalogue.current) == (decision.outcome == "promoted")


async def test_a_promotion_that_a_crash_cut_short_is_announced_on_restart(system, inline, monkeypatch):
    async def down(*args, **options):
        raise Unavailable("the broker went away")

    runtime = system.configure(trainer=TINY)
    archive = Archive.of(runtime.settings)
    archive.write([records.water(days=40)])
    with monkeypatch.context() as patch:
        patch.setattr(publisher, "announce", down)
        with pytest.raises(Unavailable):
            await learn(runtime)
    await learn(runtime)
    [decision], [announcement] = archive.decisions(*SLOT), (await learn(runtime)).history
    assert announcement.version == decision.candidate
    assert announcement.bundle.trained_until < decision.judged_from


async def test_a_crashed_training_is_recorded_and_tried_again(system, inline, monkeypatch):
    async def crash(function, argument, call=trainer.apart, **limits):
        if "attempt" in function:
            raise Crashed("its process was killed")
        return await call(function, argument)

    runtime = system.configure(trainer=TINY)
    archive = Archive.of(runtime.settings)
    archive.write([records.water(days=5)])
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "apart", crash)
        await learn(runtime)
    await learn(runtime)
    assert [decision.outcome for decision in archive.decisions(*SLOT)] == ["failed", "waiting"]


@pytest.mark.parametrize("pinned", [False, True])
async def test_a_model_that_turns_worse_than_its_baseline_is_withdrawn_unless_pinned(
    system, inline, profile_bundle, pinned
):
    runtime, bundle = system.configure(), Bundle.read(profile_bundle)
    ref = reference(bundle, bundle.pack())
    await publisher.announce(runtime, SLOT, ["pen"], "promote", ref, "", packed=bundle.pack(), pinned=pinned)
    water, predictor = records.water(days=50).between(START + 41 * DAY), Predictor.of(bundle)
    said = list(predictor.predict(features.of_record(predictor.task, [water])))
    archive, watcher = Archive.of(runtime.settings), trainer.Trainer(runtime, can_train=False)
    archive.write([water, *said])
    await watcher.check()
    [skill] = archive.skill(*SLOT)
    assert skill.ratio == pytest.approx(skill.rmse["temperature"] / skill.baseline_rmse["temperature"], abs=1e-3)
    assert skill.ratio < 0.9
    assert REGISTRY.get_sample_value("oxycline_model_skill_ratio", {"task": "profile", "group": "pen"}) == skill.ratio
    assert not watcher.due

    archive.write([replace(each, columns=each.columns | {"value": each.columns["value"] + 2}) for each in said])
    await watcher.check()
    assert archive.skill(*SLOT)[-1].worse
    catalogue = await Catalogue.read(runtime.settings, runtime.bus)
    assert catalogue.serving(*SLOT).bundle == (ref if pinned else None)
    assert [decision.outcome for decision in archive.decisions(*SLOT)] == ([] if pinned else ["withdrawn"])


@pytest.mark.parametrize("kind", ["exclude", "out-of-water"])
async def test_a_span_ruled_out_afterwards_gives_no_labels(system, kind):
    runtime = system.configure()
    Archive.of(runtime.settings).write([records.water(days=10)])
    start, end = to_datetime(START + 4 * DAY), to_datetime(START + 6 * DAY)
    event = SiteEvent(id="e", site="pen", kind=kind, start=start, end=end, created=to_datetime(times.now()))
    await site_events.publish_event(runtime.bus, event)
    _, [standing] = await trainer.Trainer(runtime)._standings([SLOT])

    def inside(record):
        labels = record.label_times(*record.features(record.span()))
        return ((labels >= micros(start)) & (labels < micros(end))).sum()

    assert inside(replace(standing.record, events={"pen": []})) == 48
    assert inside(standing.record) == 0


async def test_features_from_the_archive_are_those_of_the_whole_record(system):
    runtime, water, task = system.configure(), records.water(days=40), tasks.get("profile")
    Archive.of(runtime.settings).write([water])
    record = Record(runtime.settings, *SLOT, {"pen": []}, times.now())
    past, later = record.features([START, START + 500 * HOUR, START + 99 * DAY])
    got = records.latest(Predictor(task).predict({"pen": past["pen"] + later["pen"]}))
    assert records.same(got, records.latest(Predictor(task).predict(features.of_record(task, [water]))))
    assert np.concatenate([piece["hour"] for piece in past["pen"]]).max() * HOUR < START + 500 * HOUR


async def test_a_job_apart_can_answer_die_or_overrun():
    assert await apart("math:sqrt", 9, threads=1, timeout_s=120) == 3
    with pytest.raises(Crashed, match="killed"):
        await apart("signal:raise_signal", signal.SIGKILL, threads=1, timeout_s=120)
    with pytest.raises(Crashed, match="longer"):
        await apart("time:sleep", 600, threads=1, timeout_s=0.2)


@pytest.mark.parametrize("why", ["no torch", "disabled"])
async def test_the_service_stays_ready_and_trains_nothing(system, inline, monkeypatch, why):
    runtime = system.configure(trainer={"check_seconds": 0.01, "enabled": why != "disabled"})
    Archive.of(runtime.settings).write([records.water(days=40)])
    if why == "no torch":
        monkeypatch.setattr(service, "find_spec", lambda name: None)
    before = REGISTRY.get_sample_value("oxycline_trainer_last_check_seconds")
    running = asyncio.create_task(service.service(runtime).run())

    async def checked():
        return why == "disabled" or REGISTRY.get_sample_value("oxycline_trainer_last_check_seconds") > before

    await eventually(checked)
    await asyncio.sleep(0.7)  # longer than a due group waits to be trained
    assert runtime.health.unready() == []
    runtime.stop.set()
    await running
    assert Archive.of(runtime.settings).decisions(*SLOT) == []
