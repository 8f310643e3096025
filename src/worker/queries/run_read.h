#pragma once

#include "engine/results.h"
#include "engine/statement.h"
#include "worker/runtime/job.h"

namespace lochan::worker {

engine::ResultLimits result_limits(const Job& job);
// It may answer from a result that was kept under the same scope.
std::unique_ptr<engine::Rows> start_read(Job& job, const std::string& sql, const engine::StatementFacts& facts,
                                         std::string_view scope);

}  // namespace lochan::worker
