// What people did at a site.

import { writing } from "./access.js";
import { at, get, request } from "./api.js";
import { dialog, h, panel, swap } from "./dom.js";
import { now } from "./store.js";
import { metres, moment } from "./words.js";

// Each kind's name, what recording it does, and its usual hours if it lasts.
const KINDS = {
  "out-of-water": ["Probe out of the water", "Its readings are set aside, and raise no alarm, until it is back.", 2],
  aeration: [
    "Aeration running",
    "Warnings from the oxygen forecast are withdrawn meanwhile. Measured oxygen is still watched.",
    12,
  ],
  cleaned: ["Probe or film cleaned", "Warnings of fouling and drift start afresh."],
  recalibrated: ["Probe recalibrated", "Warnings of drift start afresh."],
  exclude: ["Readings not to be trusted", "They are set aside, and raise no alarm.", 2],
  silence: ["Alerts silenced", "Nobody is told of this site's alerts for that long.", 2],
};

function record(site, done) {
  const hours = h("input", { name: "hours", type: "number", min: 0.1, max: 720, step: "any", required: true });
  const [lasting, effect] = [h("label", "For how many hours, from now", hours), h("small")];
  const kind = h(
    "select",
    { name: "kind", onchange: explain },
    Object.entries(KINDS).map(([value, [text]]) => h("option", { value }, text)),
  );
  const depths = [
    ...new Set(
      site.sensors.filter((sensor) => !sensor.estimated && sensor.depth_m != null).map((sensor) => sensor.depth_m),
    ),
  ];
  function explain() {
    const [, text, usual] = KINDS[kind.value];
    [effect.textContent, hours.value, hours.disabled, lasting.hidden] = [text, usual ?? "", !usual, !usual];
  }
  explain();
  const fields = [
    h("label", "What happened", kind),
    effect,
    h(
      "label",
      "Where",
      h(
        "select",
        { name: "depth_m" },
        h("option", { value: "" }, "The whole site"),
        depths.sort((a, b) => a - b).map((value) => h("option", { value }, `At ${metres(value)}`)),
      ),
    ),
    lasting,
    h("label", "Your name", h("input", { name: "by", maxlength: 100, autocomplete: "name" })),
    h("label", "Note", h("input", { name: "note", maxlength: 1000 })),
  ];
  dialog("Record an event", "Record", fields, async (form) => {
    const body = { ...form, hours: form.hours ? +form.hours : null, depth_m: form.depth_m ? +form.depth_m : null };
    await request(at(site.name, "/events"), { method: "POST", body });
    done();
  });
}

function entry(event, site, done) {
  const running = event.end && Date.parse(event.end) > now() + 10_000;
  const title = KINDS[event.kind]?.[0] ?? "Alert acknowledged";
  const action = (label, question, method, rest) => {
    const send = async () =>
      done(await request(at(site.name, `/events/${encodeURIComponent(event.id)}${rest}`), { method }));
    return h(
      "button",
      { "data-key": event.id + label, onclick: writing(() => dialog(question, label, h("p.soft", title), send)) },
      label,
    );
  };
  return h(
    "li.row.apart",
    h(
      "div",
      h("strong", title, event.depth_m != null && ` at ${metres(event.depth_m)}`),
      h("p", event.note),
      h(
        "small",
        moment(event.start, site.timezone),
        event.end && ` to ${moment(event.end, site.timezone)}`,
        event.by && ` · ${event.by}`,
      ),
    ),
    h(
      "div.row",
      running && action("End now", "End this now?", "POST", "/end"),
      event.kind !== "acknowledge" && action("Remove", "Was this a mistake?", "DELETE", ""),
    ),
  );
}

export function eventsPanel() {
  const list = h("ul.lines");
  let latest;
  const again = () => self.refresh(latest);
  const self = panel(
    "Site events",
    async (site) => {
      latest = site;
      const events = await get(at(site.name, "/events"), { limit: 200 });
      const shown = events.filter((event, at) => at < 8 || Date.parse(event.end) > now());
      swap(
        list,
        shown.length
          ? shown.map((event) => entry(event, site, again))
          : h("li.soft", "None recorded. Note a lifted probe or running aeration here."),
      );
    },
    list,
  );
  self.tools.append(h("button", { onclick: writing(() => record(latest, again)) }, "Record an event"));
  return self;
}
