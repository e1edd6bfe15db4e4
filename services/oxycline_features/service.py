"""Run the feature stage: on Faust with Kafka, and directly on the local log."""

from functools import partial

from oxycline.bus.runner import run_stage
from oxycline.service.host import Service
from oxycline.service.runtime import Runtime
from oxycline_features.stage import FeatureStage


def service(runtime: Runtime) -> Service:
    subscribe = None
    if runtime.settings.kafka:
        from oxycline_features import faust_group

        subscribe = partial(faust_group.subscribe, runtime.bus, runtime.settings.data_dir / "features")  # type: ignore[arg-type]
    return Service(partial(run_stage, runtime, FeatureStage(runtime), subscribe))
