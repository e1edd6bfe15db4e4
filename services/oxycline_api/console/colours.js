// Colour scales. Neither sets red against green.

import { h } from "./dom.js";

const ramp =
  (...stops) =>
  (share) => {
    const place = Math.min(Math.max(share, 0), 1) * (stops.length - 1);
    const at = Math.min(Math.floor(place), stops.length - 2);
    return stops[at].map((low, channel) => low + (place - at) * (stops[at + 1][channel] - low));
  };

export const warmth = ramp(
  [16, 52, 104],
  [36, 112, 168],
  [110, 184, 208],
  [232, 236, 210],
  [250, 196, 112],
  [232, 116, 62],
);
export const glow = ramp([14, 12, 40], [92, 28, 116], [190, 58, 100], [248, 140, 70], [252, 240, 170]);

/** Fill a canvas from `colour(x, y)`, which gives [r, g, b], or nothing to leave the pixel clear. */
export function paintPixels(canvas, width, height, colour) {
  const image = new ImageData(width, height);
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at += 4) {
      const rgb = colour(x, y);
      if (!rgb) continue;
      image.data.set(rgb, at);
      image.data[at + 3] = 255;
    }
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

export const key = (colours, low, high) =>
  h(
    "small.row",
    low,
    paintPixels(h("canvas.ramp", { "aria-hidden": "true" }), 64, 1, (x) => colours(x / 63)),
    high,
  );
