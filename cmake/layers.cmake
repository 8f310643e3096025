# Which folder of src/ may use which. docs/architecture.md gives the reasons.

# A folder uses only those named before it.
set(lochan_folders base model storage protocol dialect project repository iceberg metastore files parquet engine connectors targets
                   access catalog queue queries capture sync pipelines pgwire server worker cli daemon)

# What a folder must not reach, even through others.
set(lochan_cli_never storage metastore) # The client starts quickly.
set(lochan_server_never engine) # Users' SQL never runs in the server.
set(lochan_worker_never metastore) # Only the server opens it.

# The rules hold structs. Only these files of theirs, which read or write an outside format, may name the type Json.
set(lochan_rules model access catalog queue queries capture sync pipelines worker)
set(lochan_json_edges
    model/common.h model/range_tally_codec.cpp sync/credentials.h sync/credentials.cpp sync/export/cdm.cpp
    sync/log/database.h sync/log/database.cpp worker/runtime/link.cpp
    worker/programs/messages.cpp pipelines/jobs/notification_body.cpp)

set(lochan_duckdb_headers "^(duckdb|engine/[^/]+/)")
set(lochan_duckdb_users "^engine/([^/]+/|[^/]+\\.cpp$)")

# lochan_enforce_layers(NAME USES...): checks the declaration now, and the folder's includes before it is compiled.
function(lochan_enforce_layers name)
  set(reached ${ARGN})
  foreach(used ${ARGN})
    if(NOT TARGET lochan_${used})
      message(FATAL_ERROR "src/${name} may not use ${used}, which does not come before it in cmake/layers.cmake.")
    endif()
    get_target_property(further lochan_${used} LOCHAN_REACHES)
    list(APPEND reached ${further})
  endforeach()
  list(REMOVE_DUPLICATES reached)
  set_target_properties(lochan_${name} PROPERTIES LOCHAN_REACHES "${reached}")
  foreach(barred ${lochan_${name}_never})
    if(barred IN_LIST reached)
      message(FATAL_ERROR "src/${name} reaches ${barred} through its USES, which cmake/layers.cmake forbids.")
    endif()
  endforeach()

  set(script ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/check_includes.cmake)
  file(GLOB_RECURSE files CONFIGURE_DEPENDS *.cpp *.h)
  add_custom_command(
    OUTPUT includes.checked
    COMMAND ${CMAKE_COMMAND} -D folder=${name} -D "uses=${ARGN}" -P ${script}
    COMMAND ${CMAKE_COMMAND} -E touch includes.checked
    DEPENDS ${files} ${script} ${CMAKE_CURRENT_FUNCTION_LIST_FILE}
    COMMENT "Checking the includes of src/${name}"
    DEPENDS_EXPLICIT_ONLY VERBATIM)
  target_sources(lochan_${name} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/includes.checked)
endfunction()
