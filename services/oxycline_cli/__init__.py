"""The `oxycline` command."""
