lochan_library(protocol USES base LINKS curl)
