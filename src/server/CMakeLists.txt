lochan_library(server USES base storage protocol metastore access catalog queue pipelines LINKS ssl crypto)
