lochan_library(storage USES base)
