lochan_library(pipelines USES base storage protocol project metastore access catalog queue)
