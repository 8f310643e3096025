#pragma once

#include "base/error.h"
#include "base/json_fwd.h"

// Why a task failed, as {code, cause, next_step}.
namespace lochan::pipelines {

Json failure_of(const Error& error);
Json source_failure(const Error& error);  // The same for a task that copies from a database.
Json check_failure(bool found_rows);
Json upstream_failure();

// Whether another attempt could end differently.
bool is_transient(ErrorKind kind);

}  // namespace lochan::pipelines
