lochan_library(queue USES base storage protocol metastore access catalog)
