lochan_library(iceberg USES base storage LINKS z utf8proc)
