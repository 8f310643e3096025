lochan_library(worker USES base storage protocol project repository iceberg files engine connectors sync)
