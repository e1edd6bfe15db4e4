"""The archive: Parquet files on a volume or S3. `store.Archive` reads and writes it, and loads pyarrow on first use."""
