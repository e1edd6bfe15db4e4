// A river's fitness for irrigation, by FAO's classes.

import { at, rows } from "./api.js";
import { choice, h, panel, pill, swap } from "./dom.js";
import { lineChart } from "./lines.js";
import { estimated, measured } from "./record.js";
import { overdue } from "./store.js";
import { ago, nameOf, number, unitOf } from "./words.js";

const CLASSES = {
  none: ["ok", "No restriction"],
  "slight-to-moderate": ["warning", "Slight to moderate"],
  severe: ["critical", "Severe restriction"],
  normal: ["ok", "Normal range"],
  abnormal: ["warning", "Outside the normal range"],
};
const LIMITS = {
  conductivity: "conductivity_above_us_cm",
  tds: "tds_above_mg_l",
  sodium: "sodium_above_mg_l",
  ph: null,
};

function tile(row, old) {
  const [tone, text] = CLASSES[row.irrigation_class] ?? ["unknown", "Not known"];
  const how =
    row.measured != null
      ? "Measured"
      : row.lower == null
        ? "Estimated"
        : `Estimated, ${number(row.lower)} to ${number(row.upper)}`;
  return h(
    "li.tile.stack",
    { class: old && "old" },
    h("strong", nameOf(row.variable)),
    h("p.number", number(row.measured ?? row.value), h("small", unitOf(row.unit))),
    pill(old ? "stale" : tone, text),
    h("small", how, " · ", h("span.age", ago(row.time))),
  );
}

export function riverPanel() {
  const [tiles, picks, chart] = [h("ul.tiles"), h("div"), lineChart()];
  let [variable, asked] = ["conductivity"];

  function pick(name) {
    variable = name;
    self.refresh(...asked);
  }

  const self = panel(
    "Fitness for irrigation",
    async (site, period) => {
      const shown = variable;
      asked = [site, period];
      const [latest, estimates, sensors] = await Promise.all([
        rows(at(site.name, "/forecasts/river")),
        estimated(site, "river", shown, period),
        measured(site, shown, period),
      ]);
      if (shown !== variable) return;
      const old = site.sensors.filter((sensor) => sensor.estimated && sensor.source === "river").every(overdue);
      swap(
        tiles,
        Object.keys(LIMITS)
          .flatMap((name) => latest.filter((row) => row.variable === name).slice(0, 1))
          .map((row) => tile(row, old)),
      );
      swap(
        picks,
        choice(
          "Quantity",
          Object.keys(LIMITS).map((name) => [name, nameOf(name)]),
          shown,
          pick,
        ),
      );
      // A laboratory's samples are dots: nothing is known between them.
      const samples = sensors.map((each) => ({
        ...each,
        name: "Measured",
        kind: "measured",
        dots: each.points.length < estimates.length / 2,
      }));
      const [series, unit] = [
        [{ name: "Estimated", kind: "estimate", points: estimates }, ...samples],
        latest.find((row) => row.variable === shown)?.unit ?? "",
      ];
      chart.show({
        series,
        start: period.start,
        zone: site.timezone,
        label: `${nameOf(shown)} over time.`,
        unit,
        limit: site.limits[LIMITS[shown]],
      });
    },
    tiles,
    picks,
    chart.nodes,
  );
  return self;
}
