"""An edge node: the same stages on one machine, forwarding when its link is up."""
