"""Sources: each turns something outside into readings on `observations`."""
