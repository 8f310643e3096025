lochan_library(daemon USES base storage protocol server worker)
lochan_program(lochand daemon)
