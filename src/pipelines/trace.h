#pragma once

#include "catalog/tables.h"

namespace lochan::pipelines {

// Tells which writes made some rows of a table. `counts` lists {snapshot_id, rows}. Returns {table, matched, writes,
// more_writes, row_f, run, window, sources}, where the last four describe the newest write.
Json trace_rows(Transaction& transaction, const catalog::Actor& actor, const std::string& table, const Json& counts,
                bool follows_inputs);

}  // namespace lochan::pipelines
