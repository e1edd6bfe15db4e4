"""The library that every Oxycline service is built from."""
