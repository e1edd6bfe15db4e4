"""The archive, the trainer and the model registry."""

from oxycline.settings.base import Section


class Archive(Section):
    pass


class Trainer(Section):
    pass


class Registry(Section):
    pass
