lochan_library(dialect USES base model protocol LINKS crypto utf8proc)
