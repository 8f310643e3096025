// What a write's rows are made from, for the record that policies follow.
#pragma once

#include "engine/column_lineage.h"
#include "worker/queries/inputs.h"

namespace lochan::worker {

struct Making {
  std::string program;  // Its normalized SQL, or an asset's fingerprint.
  Texts reads;
  std::optional<engine::TracedQuery> traced;  // Without it, every column counts as made from all that is read.

  // Adds a column that the write computes from some of the query's.
  void add_computed(const std::string& column, const Texts& from);
  // Adds tables whose values may stand in the query itself, and so in any column.
  void add_values(const std::vector<model::TracedSource>& sources, const Texts& tables);
};

// Absent if the query cannot be traced, which fails nothing.
std::optional<engine::TracedQuery> try_trace(Job& job, const std::function<engine::TracedQuery()>& trace);

model::WriteLineage lineage_of_table(const Inputs& inputs, const Making& making, const iceberg::TableMetadata& table);
model::WriteLineage lineage_of_view(const Inputs& inputs, const Making& making,
                                    std::span<const engine::Column> columns);
model::WriteLineage lineage_of_artifact(const Inputs& inputs, const Making& making);

}  // namespace lochan::worker
