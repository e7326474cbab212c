"""The Parquet tables that `publish` keeps: their rows, their files, and where those lie."""
