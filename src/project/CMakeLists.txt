lochan_library(project USES base LINKS yaml-cpp utf8proc)
