"""Writers: Parquet directories, single files and catalog tables."""
