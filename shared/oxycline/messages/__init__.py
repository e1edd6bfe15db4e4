"""What travels on the public topics: plain JSON, each message with a schema version."""
