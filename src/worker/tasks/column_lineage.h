// A lineage that cannot be known is opaque, and fails nothing.
#pragma once

#include "model/project.h"
#include "project/load.h"
#include "worker/write/making.h"

namespace lochan::worker {

// Views count as tables here.
std::optional<engine::TracedQuery> trace_shapes(Job& job, const Inputs& inputs, const std::string& sql,
                                                const Texts& reads);
model::ColumnLineage with_reads(const std::optional<engine::TracedQuery>& traced, const Texts& reads);
model::ColumnLineage lineage_of(Job& job, const Inputs& inputs, const std::string& sql, const Making& making);

// With how the asset is written, and what keeps it from being refreshed incrementally, if that is known.
model::ColumnLineage described(model::ColumnLineage lineage, const project::Asset& asset,
                               const std::string& obstacle = {});

// Of a table that dbt's statements have written. An incremental model also tells how a plain table would be refreshed.
model::ColumnLineage lineage_of_script(Job& job, const Inputs& inputs, const project::Asset& asset,
                                       const Making& making);

// Of an asset that has no query for DuckDB to bind.
model::ColumnLineage opaque_lineage(const project::Asset& asset);

struct TracedProject {
  model::ProjectLineage lineage;
  std::map<std::string, std::vector<model::TracedSource>> flows;  // Of each asset whose query could be bound.
};

// Adds a problem for each asset that cannot be as incremental as it asks, or tags a column that it lacks.
TracedProject trace_project(Job& job, project::LoadedProject& project);

}  // namespace lochan::worker
