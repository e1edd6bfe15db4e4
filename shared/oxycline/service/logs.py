"""Logs on standard error: JSON lines, or readable text on a terminal."""

import logging
import sys

import structlog


def configure(level: str) -> None:
    common: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        [structlog.stdlib.filter_by_level, *common, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    render = structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=common))
    # Libraries narrate every rebalance and request at "info", and may log credentials at "debug".
    logging.basicConfig(
        handlers=[handler],
        level=logging.INFO if level == "debug" else max(logging.WARNING, getattr(logging, level.upper())),
        force=True,
    )
    for name in ("oxycline", *(f"oxycline_{service}" for service in _SERVICES)):
        logging.getLogger(name).setLevel(level.upper())


_SERVICES = ("ingest", "features", "inference", "alerts", "archive", "trainer", "api", "edge", "cli")
