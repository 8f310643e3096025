// Where a selection of assets gets its rows from, beyond its own run.
#pragma once

#include "catalog/tables.h"
#include "project/graph.h"

namespace lochan::pipelines {

project::Selection selection_of_job(const project::Job& job);

// The keys of the tables and views that the selection's run reads and does not build.
std::vector<std::string> inputs_of(const project::Manifest& manifest, const project::Selection& selection);

// {key, content_version, fresh_at} of those that exist, and of all beneath those that are views.
Json with_tables_beneath(Transaction& transaction, const std::string& environment_id, std::vector<std::string> keys);

// [{repository, select}]: the runs that renew all that the selection is built from, each after those that it needs. The
// last is the selection's own, with the names of its assets.
Json supplying_runs(Transaction& transaction, const catalog::Environment& environment, const std::string& repository,
                    const project::Selection& selection);

}  // namespace lochan::pipelines
