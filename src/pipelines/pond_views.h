#pragma once

#include "pipelines/ponds.h"

namespace lochan::pipelines {

// {ponds, edges}: the chosen ponds and all upstream of them, in dependency order, with state, freshness and triggers.
Json pond_status(Transaction& transaction, const catalog::Actor& actor, const PondChoice& choice);

// {ponds}: what each asset reads and writes and, if asked, where its columns come from. `table` may be empty.
Json pond_lineage(Transaction& transaction, const catalog::Actor& actor, const PondChoice& choice,
                  const std::string& table, bool with_columns);

}  // namespace lochan::pipelines
