#pragma once

// Headers in this folder may include DuckDB's; nothing outside src/engine may include them.
#include <duckdb.hpp>

namespace lochan::engine {

namespace dd = ::duckdb;
using dd::idx_t;

}  // namespace lochan::engine
