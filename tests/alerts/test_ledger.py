from oxycline.settings.alerts import Alerts
from oxycline.times import HOUR, MINUTE
from oxycline_alerts.channels import channels
from oxycline_alerts.ledger import LEDGER, Ledger
from tests.support.alerts import Pen, block

HOOK = "http://127.0.0.1:1/never-called"
CONTACTS = {
    "watch": {"webhook": HOOK},
    "manager": {"webhook": HOOK, "escalation": True},
    "elsewhere": {"webhook": HOOK, "sites": ["other"]},
}


class Office:
    """Takes a pen's alerts, and notes what would be sent."""

    def __init__(self):
        self.pen, self.settings, self.ledger = Pen(limits={"silent_minutes": 1e5}), Alerts(contacts=CONTACTS), Ledger()

    def after(self, minutes=0, up=True):
        pen, sent = self.pen, []
        pen.wait(minutes)
        self.ledger = LEDGER.validate_json(LEDGER.dump_json(self.ledger))
        for alert in pen.alerts:  # all of them every time: repeats must be harmless
            self.ledger.record(alert, pen.now)
        everyone = channels(self.settings.contacts)
        while (plan := self.ledger.plan(everyone, self.settings, pen.events.of("pen"), pen.now)) and up:
            for owed in plan:
                self.ledger.delivered(owed, pen.now)
                sent.append(
                    f"{owed.channel.name} {owed.notice.alert.state} {owed.notice.reason} {owed.notice.sounding}"
                )
        return sent


def test_it_repeats_then_escalates_until_acknowledged():
    office = Office()
    office.pen.live([4, 4])
    assert office.after() == ["watch raised new 1"]
    assert office.after(9) == []
    assert office.after(1) == ["watch raised reminder 1"]
    assert office.after(10) == ["manager raised escalation 1", "watch raised reminder 1"]
    office.pen.mark("acknowledge")
    assert office.after() == ["watch acknowledged new 0", "manager acknowledged new 0"]
    assert office.after(600) == []
    office.pen.live([1, 1])
    assert office.after() == ["watch worsened new 1", "manager worsened new 1"]


def test_what_is_answered_in_time_never_reaches_the_second_contact():
    office = Office()
    office.pen.live([4, 4])
    office.after()
    office.pen.mark("acknowledge")
    office.pen.live([8] * 3)
    assert office.after() == ["watch acknowledged new 0", "watch cleared new 0"]
    office.pen.alerts.clear()
    assert office.after(61) == []
    assert office.ledger.cases == {}


def test_an_alarm_that_came_and_went_while_the_receiver_was_down_still_arrives():
    office = Office()
    office.pen.live([4, 4])
    office.after(up=False)
    office.pen.live([8] * 3)
    office.after(up=False)
    assert office.after(120) == ["watch raised new 0", "watch cleared new 0"]


def test_a_silence_holds_the_alarm_until_it_expires():
    office = Office()
    office.pen.mark("silence", hours=1)
    office.pen.live([4, 4])
    assert office.after() == office.after(29) == []
    assert office.after(1) == ["watch raised new 1"]


def test_a_late_upload_is_read_to_its_end_before_anyone_is_woken():
    for ending, told in ([8] * 20, ["watch cleared new 0"]), ([4] * 20, ["watch raised new 1"]):
        office = Office()
        office.pen.live([8])
        office.pen.now += 10 * HOUR
        office.pen.send(block(office.pen.now - 5 * HOUR, [4, 4]))
        assert office.after() == []
        office.pen.send(block(office.pen.now - 20 * MINUTE, ending, every=10))
        assert office.after() + office.after(1) == told


def test_a_backfill_that_is_cut_in_the_midst_of_last_nights_low_wakes_nobody():
    office = Office()
    office.pen.send(block(office.pen.now - 5 * HOUR, [4, 4]))
    assert office.after() == []
    office.pen.send(block(office.pen.now, [8] * 19))
    assert office.after() == office.after(1) == []


def test_the_second_contact_is_not_kept_waiting_for_a_first_that_cannot_be_reached():
    office = Office()
    office.pen.live([4, 4])
    office.after(up=False)
    assert "manager raised escalation 1" in office.after(2)
