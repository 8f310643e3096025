lochan_library(files USES base storage iceberg LINKS arrow iconv utf8proc z)
