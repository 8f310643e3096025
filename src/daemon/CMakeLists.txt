lochan_library(daemon USES base storage protocol sync server worker cli LINKS yaml-cpp)
lochan_program(lochand daemon)
