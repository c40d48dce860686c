"""The one table reader and writer. CSV needs only numpy; Parquet needs pyarrow."""
