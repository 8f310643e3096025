lochan_library(base LINKS crypto utf8proc Threads::Threads)
set_source_files_properties(version.cpp PROPERTIES COMPILE_DEFINITIONS LOCHAN_VERSION="${PROJECT_VERSION}"
                                                   SKIP_PRECOMPILE_HEADERS ON)
