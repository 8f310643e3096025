#pragma once

#include <string>

#include "catalog/tables.h"
#include "metastore/paging.h"
#include "queue/queries.h"
#include "storage/store.h"

// The results of checks, and the snapshots that they read.
namespace lochan::pipelines {

// Records what a task's worker reported. Returns columns for the task, with a `failure` if a check stops it.
Json record_checks(Transaction& transaction, const catalog::Actor& actor, const Json& task, const Json& report);

Json task_checks(Transaction& transaction, const std::string& task_id);

// An empty `run_id` or `table` is no filter.
metastore::Page list_checks(Transaction& transaction, const catalog::Actor& actor, const std::string& run_id,
                            const std::string& table, const metastore::PageRequest& request);

// The newest result of each of the table's checks.
Json newest_checks(Transaction& transaction, const catalog::Actor& actor, const catalog::Table& table);

// Queues the check's SQL as the actor's own query, reading its table as the check did. `request` is {check, result}.
std::string submit_check_rows(Transaction& transaction, const catalog::Actor& actor, const queue::Queries& queries,
                              const std::string& run_id, const Json& request);

// Removes the snapshots that a check kept from being published, once they are a week old.
void expire_staged_snapshots(metastore::Metastore& metastore);

}  // namespace lochan::pipelines
