lochan_library(server LIGHT USES base model storage protocol dialect project iceberg metastore access catalog connectors queue queries capture pipelines pgwire
               LINKS ssl crypto pugixml)
# The HTTP and JWT libraries are all in their headers, and take as long to compile as a batch.
set_source_files_properties(http/http.cpp sign_in/id_tokens.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The server carries the console, so the two are always of one release.
set(web ${PROJECT_SOURCE_DIR}/web)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/console_files.cpp)
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web}/src/*)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/cmake/embed_console.cmake ${embedded}
  DEPENDS ${web_sources} ${web}/index.html ${web}/package.json ${web}/vite.config.js
          ${PROJECT_SOURCE_DIR}/cmake/embed_console.cmake)
target_sources(lochan_server PRIVATE ${embedded})
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
