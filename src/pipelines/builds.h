// What each asset's last successful task left, so that a task with nothing to do never reaches a worker.
#pragma once

#include "catalog/tables.h"

namespace lochan::pipelines {

// `task` is {id, run_id, asset, started_at, spec}, and `report` its worker's. Call it after the commit and the checks.
void record_build(Transaction& transaction, const catalog::Actor& actor, const Json& task, const Json& report);

// If all that the task would read and write is as its last success left it, records that it passed again, with its
// checks, and returns its `refresh`. Otherwise returns null.
Json skip_if_unchanged(Transaction& transaction, const catalog::Actor& actor, const Json& task);

// {asset, repository, write, refresh, obstacle, steps, last_run, last_build}
Json explain_asset(Transaction& transaction, const catalog::Actor& actor, const std::string& asset);

}  // namespace lochan::pipelines
