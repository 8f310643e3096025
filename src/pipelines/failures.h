#pragma once

#include "base/error.h"
#include "base/json_fwd.h"

// Why a task failed, as {code, cause, next_step}.
namespace lochan::pipelines {

// A worker gives the `code` where the error's kind does not tell it.
Json failure_of(const Error& error, std::string_view code = {});
Json source_failure(const Error& error);  // The same for a task that copies from a database.
Json check_failure(bool found_rows);
Json upstream_failure();

// Whether another attempt could end differently.
bool is_transient(ErrorKind kind);

}  // namespace lochan::pipelines
