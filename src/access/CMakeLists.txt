lochan_library(access USES base metastore LINKS crypto)
