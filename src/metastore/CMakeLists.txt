lochan_library(metastore USES base LINKS sqlite3 pq)
