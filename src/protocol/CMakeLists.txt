lochan_library(protocol USES base model LINKS curl utf8proc)
