// The camera's latest frame of the film, beside what the model makes of it.

import { at, get } from "./api.js";
import { glow, key, paintPixels } from "./colours.js";
import { choice, h, panel, pill, swap } from "./dom.js";
import { now } from "./store.js";
import { ago, MINUTE, sentence } from "./words.js";

const SIDE = 48;
const STATES = { good: "ok", degraded: "warning", "clean the film": "critical", "no reading": "critical" };
// What each map means, and the value at the top of its scale.
const MAPS = {
  residual: ["Bright where the film does not glow as it should.", 0.3],
  fouling: ["Bright where something has grown on the film.", 1],
  confidence: ["Bright where the film is trusted.", 1],
  attention: ["Bright where the model looks.", 1],
};

export function cameraPanel() {
  const [frame, map] = ["The latest frame", "The model's map of that frame"].map((label) =>
    h("canvas", { role: "img", "aria-label": label }),
  );
  const [taken, meaning, picks] = [h("figcaption"), h("figcaption"), h("div")];
  const beside = h("figure", map, meaning);
  let [chosen, draw] = ["residual"];

  const self = panel(
    "Camera",
    async (site) => {
      const seen = await get(at(site.name, "/camera"));
      const bytes = Uint8Array.from(atob(seen.frame.replaceAll("-", "+").replaceAll("_", "/")), (byte) =>
        byte.charCodeAt(0),
      );
      const old = now() - Date.parse(seen.time) > site.limits.silent_minutes * MINUTE;
      paintPixels(frame, SIDE, SIDE, (x, y) => bytes.subarray(3 * (y * SIDE + x), 3 * (y * SIDE + x + 1)));
      self.node.classList.toggle("old", old);
      swap(taken, h("small.age", `Frame taken ${ago(seen.time)}`));
      swap(
        self.tools,
        old ? pill("stale", "No recent frame") : seen.state && pill(STATES[seen.state], `Film: ${seen.state}`),
      );
      draw = () => {
        const [grid, [text, top]] = [seen.maps[chosen], MAPS[chosen]];
        beside.hidden = !grid?.[0]?.length;
        swap(
          picks,
          choice(
            "Map",
            Object.keys(MAPS)
              .filter((name) => seen.maps[name])
              .map((name) => [name, sentence(name)]),
            chosen,
            (name) => draw((chosen = name)),
          ),
        );
        if (beside.hidden) return;
        paintPixels(map, grid[0].length, grid.length, (x, y) => glow(Math.abs(grid[y][x]) / top));
        swap(meaning, key(glow, "0", `${100 * top} %`), h("small", text));
      };
      draw();
    },
    h("div.frames", h("figure", frame, taken), beside),
    picks,
  );
  return self;
}
