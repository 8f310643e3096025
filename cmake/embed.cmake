# cmake -P embed.cmake OUTPUT FOLDER FILES...: writes the files, named from the folder, as a list of C++ pairs.
set(text "")
math(EXPR last "${CMAKE_ARGC} - 1")
foreach(index RANGE 5 ${last})
  file(READ ${CMAKE_ARGV${index}} content)
  file(RELATIVE_PATH name ${CMAKE_ARGV4} ${CMAKE_ARGV${index}})
  string(APPEND text "{\"${name}\", R\"embedded(${content})embedded\"},\n")
endforeach()
file(WRITE ${CMAKE_ARGV3}
     "#include \"worker/python_sources.h\"\n"
     "const std::vector<lochan::project::SourceFile>& lochan::worker::python_sources() {\n"
     "static const std::vector<project::SourceFile> files{\n${text}};\nreturn files;\n}\n")
