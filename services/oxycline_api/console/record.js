// A site's readings and predictions over the chosen period, thinned to what a chart can show.

import { at, iso, rows } from "./api.js";
import { now } from "./store.js";
import { metres } from "./words.js";

/** Each sensor with its points. `field` is the step's `value` (its mean), `min` or `max`. */
export async function measured(site, variable, { start, step }, field = "value") {
  const found = await rows(at(site.name, "/readings"), { variable, start: iso(start), step: step / 1000 });
  const series = [...Map.groupBy(found, (row) => `${row.source}/${row.level_m}`)].map(([id, own]) => {
    const { source, level_m: depth } = own[0];
    const latest = site.sensors.find((each) => each.variable === variable && each.source === source && each.depth_m === depth);
    const points = own.map((row) => ({ time: row.time, value: row[field] }));
    // The archive runs some seconds behind.
    if (latest && Date.parse(latest.time) > points.at(-1).time) points.push({ time: Date.parse(latest.time), value: latest.value });
    return { id, source, depth, latest, points };
  });
  const several = new Set(series.map((each) => each.source)).size > 1;
  const name = ({ source, depth }) => (depth == null ? source : metres(depth) + (several ? ` (${source})` : ""));
  return series.map((each) => ({ ...each, name: name(each) })).sort((a, b) => a.depth - b.depth);
}

/** The newest forecast's rows that are still to come, in time order. */
export async function forecast(site, task) {
  const found = site.issues[task] ? await rows(at(site.name, `/forecasts/${task}`)) : [];
  return found.filter((row) => row.time > now() && row.value != null).sort((a, b) => a.time - b.time);
}

/** A task's estimates of the present. Where a moment has several depths, the lowest stands for all. */
export async function estimated(site, task, variable, { start, step }) {
  const query = { variable, start: iso(start), step: step / 1000 };
  const found = site.issues[task] ? await rows(at(site.name, `/forecasts/${task}`), query) : [];
  return [...Map.groupBy(found, (row) => row.time).values()].map((own) => own.reduce((a, b) => (b.value < a.value ? b : a)));
}

/** A forecast grows out of the last reading. */
export function joined(points, ahead) {
  const last = points?.at(-1);
  return ahead.length && last && last.time >= ahead[0].issued ? [{ ...last, ...(ahead[0].lower != null && { lower: last.value, upper: last.value }) }, ...ahead] : ahead;
}

export const forecastName = ([row]) => (row?.model === "persistence" ? "No change assumed (no model yet)" : "Forecast");
