lochan_library(worker USES base model storage protocol dialect project repository iceberg files parquet engine connectors sync)

# Workers carry the SDK and their own Python programs, so a task always gets those of its worker's release.
set(python ${PROJECT_SOURCE_DIR}/python)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/python_sources.cpp)
file(GLOB python_files CONFIGURE_DEPENDS ${python}/lochan/*.py ${python}/worker/*.py
     ${python}/worker/lochan_dbt/*.py ${python}/worker/lochan_dbt/*.txt)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake ${embedded} ${python} ${python_files}
  DEPENDS ${python_files} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
target_sources(lochan_worker PRIVATE ${embedded})
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON SKIP_PRECOMPILE_HEADERS ON)
