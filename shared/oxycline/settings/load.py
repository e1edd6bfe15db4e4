"""Read the settings file, with overrides from the environment."""

import re
from pathlib import Path
from typing import Any

import structlog
import yaml
from pydantic import ValidationError
from pydantic_settings import EnvSettingsSource, SettingsError

from oxycline.errors import UserError, explain
from oxycline.settings.root import Settings

log = structlog.get_logger()


def load(path: Path) -> Settings:
    """`OXYCLINE_KAFKA__PASSWORD` overrides `kafka.password`, and so on for every key."""
    try:
        with path.open("rb") as file:
            written = yaml.load(file, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) or {}
        if not isinstance(written, dict):
            raise UserError(f"{path}: expected keys and values, as `oxycline init` writes them")
        overrides = EnvSettingsSource(Settings, env_prefix="OXYCLINE_", env_nested_delimiter="__")()  # type: ignore[arg-type]
        return Settings.model_validate(_overlay(written, overrides), context={"folder": path.parent.absolute()})
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error)}") from None
    except (OSError, yaml.YAMLError, SettingsError) as error:
        raise UserError(f"{path}: {error}") from None


def _overlay(written: dict[Any, Any], overrides: dict[str, Any]) -> dict[Any, Any]:
    # A variable's name cannot spell the site "North-Pen", so NORTH_PEN stands for it.
    spelt = {re.sub(r"\W", "_", str(key)).lower(): key for key in written}
    merged = dict(written)
    for name, value in overrides.items():
        key = spelt.get(name, name)
        nested = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = _overlay(merged[key], value) if nested else value
    return merged


class SettingsFile:
    """The settings as last saved. A faulty edit is logged, and the last good settings stay."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamp = self._modified()
        self.current = load(path)

    def _modified(self) -> int | None:
        return self.path.stat().st_mtime_ns if self.path.exists() else None

    def refresh(self) -> None:
        if (stamp := self._modified()) == self._stamp:
            return
        self._stamp = stamp
        try:
            edited = load(self.path)
            # The server goes on listening where it started, so an edit must be safe for that address.
            if self.current.has_tokens and not edited.has_tokens:
                raise UserError("removing every token needs a restart")
            self.current = edited
            log.info("settings reloaded", sites=len(edited.sites))
        except UserError as error:
            log.error("settings not reloaded", reason=str(error))
