import pytest
import structlog

from oxycline_ingest import feeds


@pytest.fixture
def said(monkeypatch):
    """Everything that feeds have logged so far, as one text."""
    capture = structlog.testing.LogCapture()
    logger = structlog.wrap_logger(None, [capture], structlog.make_filtering_bound_logger(0))
    monkeypatch.setattr(feeds, "log", logger)
    return lambda: str(capture.entries)
