lochan_library(repository USES base project LINKS git2 archive)
