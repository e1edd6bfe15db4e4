"""Edge nodes' messages."""

from oxycline.messages.alerts import Alert
from oxycline.messages.nodes import Backlog, NodeReport
from oxycline.times import to_datetime


def step(state, time, since=None, **fields):
    times = {"time": to_datetime(time), "since": to_datetime(since or time), "issued": to_datetime(time)}
    fixed = {"id": f"a{since or time}", "site": "pen", "kind": "oxygen-low", "severity": "critical", "text": "Low."}
    return Alert(**fixed | times | fields, state=state)


def report(time, sites=("pen",)):
    backlog = Backlog(messages={}, oldest=None, used_bytes=0, budget_bytes=1, dropped={})
    moments = {"time": to_datetime(time), "started": to_datetime(time), "every_s": 60}
    return NodeReport(
        node="buoy-1", sites=sites, **moments, versions={}, models=(), problems=(), memory_bytes=0, backlog=backlog
    )
