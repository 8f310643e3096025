lochan_library(parquet USES base storage iceberg LINKS arrow zstd)
