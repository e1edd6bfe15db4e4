"""The registry of tasks. A task is one folder here and one line below."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

from oxycline.errors import UserError

if TYPE_CHECKING:
    from oxycline.tasks.base import Task

TASKS = {
    "profile": "oxycline.tasks.forecast.task:PROFILE",
}


def get(name: str) -> "Task":
    if name not in TASKS:
        raise UserError(f"there is no task {name!r}; choose from {', '.join(TASKS)}")
    return resolve_name(TASKS[name])
