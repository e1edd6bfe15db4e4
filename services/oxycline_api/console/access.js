// Ask for a token.

import { keepToken, request } from "./api.js";
import { dialog, h } from "./dom.js";
import { store } from "./store.js";

export function signIn(why = "Enter the reader's token, the writer's, or your site's own.") {
  const fields = [
    h("p.soft", why),
    h(
      "label",
      "Token",
      h("input", { name: "token", type: "password", autocomplete: "current-password", required: true }),
    ),
    h("label.row", h("input", { name: "lasting", type: "checkbox" }), "Stay signed in on this device"),
  ];
  dialog("Sign in", "Sign in", fields, async ({ token, lasting }) => {
    await request("nodes", { bearer: token.trim() }).catch((error) => {
      throw new Error(error.status === 401 ? "That token is not accepted." : `Not signed in: ${error.message}`);
    });
    keepToken(token.trim(), lasting);
    location.reload();
  });
}

export function signOut() {
  keepToken(null);
  location.reload();
}

/** Wrap a handler that changes something. */
export const writing = (act) => (event) =>
  store.mayWrite
    ? act(event)
    : signIn("This token can only read. To make changes, enter the writer's token or your site's own.");
