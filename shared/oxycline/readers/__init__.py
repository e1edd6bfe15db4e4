"""From users' files and request bodies to readings in our units."""
