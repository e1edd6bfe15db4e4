// A site's readings and predictions over the chosen period, thinned to what a chart can show.

import { at, iso, rows } from "./api.js";
import { now } from "./store.js";
import { metres } from "./words.js";

function grouped(found, key) {
  const groups = new Map();
  for (const row of found) (groups.get(key(row)) ?? groups.set(key(row), []).get(key(row))).push(row);
  return [...groups];
}

/** A record much shorter than the period is read again in finer steps. */
async function thinned(path, query, { start, step }) {
  const read = (seconds) => rows(path, { ...query, start: iso(start), step: Math.ceil(seconds) });
  const found = await read(step / 1000);
  const share = (now() - found.reduce((first, row) => Math.min(first, row.time), now()) + step) / (now() - start);
  return found.length && share < 0.2 ? read((share * step) / 1000) : found;
}

/** Each sensor with its points. `field` is the step's `value` (its mean), `min` or `max`. */
export async function measured(site, variable, period, field = "value") {
  const found = await thinned(at(site.name, "/readings"), { variable }, period);
  const series = grouped(found, (row) => `${row.source}/${row.level_m}`).map(([id, own]) => {
    const { source, level_m: depth } = own[0];
    const latest = site.sensors.find(
      (each) => each.variable === variable && each.source === source && each.depth_m === depth,
    );
    const points = own.map((row) => ({ time: row.time, value: row[field] }));
    // The archive runs some seconds behind.
    if (latest && Date.parse(latest.time) > points.at(-1).time)
      points.push({ time: Date.parse(latest.time), value: latest.value });
    return { id, source, depth, latest, points };
  });
  const several = new Set(series.map((each) => each.source)).size > 1;
  const name = ({ source, depth }) => [depth != null && metres(depth), several && source].filter(Boolean).join(", ");
  return series
    .map((each) => ({
      ...each,
      where: name(each) || "Depth unknown",
      name: ["Measured", name(each)].filter(Boolean).join(", "),
    }))
    .sort((a, b) => a.depth - b.depth);
}

/** The newest forecast's rows that are still to come, in time order. */
export async function forecast(site, task) {
  const found = site.issues[task] ? await rows(at(site.name, `/forecasts/${task}`)) : [];
  return found.filter((row) => row.time > now() && row.value != null).sort((a, b) => a.time - b.time);
}

/** A task's estimates of the present. Where a moment has several depths, the lowest stands for all. */
export async function estimated(site, task, variable, period, keep = "last") {
  const found = site.issues[task] ? await thinned(at(site.name, `/forecasts/${task}`), { variable, keep }, period) : [];
  return grouped(found, (row) => row.time).map(([, own]) => own.reduce((a, b) => (b.value < a.value ? b : a)));
}

/** A forecast grows out of the last reading. */
export function joined(points, ahead) {
  const last = points?.at(-1);
  return ahead.length && last && last.time >= ahead[0].issued
    ? [{ ...last, ...(ahead[0].lower != null && { lower: last.value, upper: last.value }) }, ...ahead]
    : ahead;
}

export const forecastName = ([row]) => (row?.model === "persistence" ? "No change assumed (no model yet)" : "Forecast");
