// Alerts, and answering them.

import { writing } from "./access.js";
import { at, get, request } from "./api.js";
import { dialog, h, icon, swap } from "./dom.js";
import { alertKey, openAlerts, store } from "./store.js";
import { ago, count, moment } from "./words.js";

const SHOWN = 200;
const PATIENCE_MS = 30_000;
const sent = new Map(); // what has been asked of the alert service, until its answer comes by the stream

const answer = (alert, body) =>
  request(at(alert.site, "/events"), { method: "POST", body: { alert_id: alert.id, ...body } });
const stepKey = (alert) => `${alertKey(alert)} ${alert.state} ${alert.time}`;

async function acknowledge(alert) {
  const note = (state) => {
    sent.set(stepKey(alert), state);
    store.dispatchEvent(new Event("change"));
  };
  note({ waiting: true });
  try {
    await answer(alert, { kind: "acknowledge" });
    setTimeout(note, PATIENCE_MS, { fault: "The alert service has not confirmed this." });
  } catch (error) {
    note({ fault: `Not acknowledged: ${error.message}` });
  }
}

function silence(alert) {
  const hours = h("input", {
    name: "hours",
    type: "number",
    value: 2,
    min: 0.25,
    max: 168,
    step: "any",
    required: true,
  });
  const fields = [
    h("p.soft", "Nobody is told of this alert for that long. It stays on show here."),
    h("label", "Hours", hours),
  ];
  dialog("Silence this alert", "Silence", fields, (form) => answer(alert, { kind: "silence", hours: +form.hours }));
}

export function alertRow(alert) {
  const [, heading = alert.text, finding] = alert.text.match(/^(.*?)\. (.*)$/s) ?? [];
  const { waiting, fault } = sent.get(stepKey(alert)) ?? {};
  const [open, seen, key] = [alert.state !== "cleared", alert.state === "acknowledged", alertKey(alert)];
  const state = open
    ? `${alert.severity === "critical" ? "Alarm" : "Warning"} raised ${ago(alert.since)}`
    : `Cleared ${moment(alert.time, store.sites.get(alert.site)?.timezone)}`;
  return h(
    "li.card.alert",
    { class: `${open ? alert.severity : "cleared"} ${seen || !open ? "quiet" : ""}`, "data-step": stepKey(alert) },
    icon(open ? alert.severity : "ok"),
    h(
      "div.text",
      h(
        "strong",
        store.sites.has(alert.site)
          ? h("a", { href: `#/site/${encodeURIComponent(alert.site)}`, "data-key": key }, heading)
          : heading,
      ),
      " ",
      h("small", state, seen && " · acknowledged"),
      h("p", finding),
      fault && h("p.fault", { role: "alert" }, fault),
    ),
    open &&
      h(
        "div.row",
        !seen &&
          h(
            "button.main",
            { disabled: waiting, "data-key": `${key} seen`, onclick: writing(() => acknowledge(alert)) },
            waiting ? "Sending…" : "Acknowledge",
          ),
        h("button", { "data-key": `${key} silence`, onclick: writing(() => silence(alert)) }, "Silence"),
      ),
  );
}

export function alertsView() {
  const [head, open, cleared] = [h("h1"), h("ul.stack"), h("ul.stack")];
  function draw() {
    const alerts = openAlerts();
    swap(
      head,
      alerts.length
        ? count(alerts.length, "open alert")
        : store.link === "live"
          ? "No open alerts"
          : "Alerts are not known",
    );
    swap(
      open,
      alerts.slice(0, SHOWN).map(alertRow),
      alerts.length > SHOWN && h("li.empty", `The ${SHOWN} most pressing are shown.`),
    );
  }
  async function refresh() {
    try {
      const { alerts } = await get("alerts", { state: "recent", offset: store.alerts.size, limit: 30 });
      const past = alerts.filter((alert) => alert.state === "cleared");
      swap(cleared, past.length ? past.map(alertRow) : h("li.soft", "None."));
    } catch (error) {
      swap(cleared, h("li.fault", `These could not be read: ${error.message}`));
    }
  }
  return { nodes: [head, open, h("h2", "Cleared lately"), cleared], draw, refresh };
}
