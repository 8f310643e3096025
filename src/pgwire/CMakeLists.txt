lochan_library(pgwire USES base model protocol dialect LINKS ssl crypto)
