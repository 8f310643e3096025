lochan_library(storage USES base LINKS arrow)
