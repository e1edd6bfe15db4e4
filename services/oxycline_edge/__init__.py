"""An edge node: the stages on a local log, and a link to the centre that may be down for weeks."""
