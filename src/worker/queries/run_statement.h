#pragma once

#include "engine/statement.h"
#include "worker/runtime/job.h"

namespace lochan::worker {

// For INSERT, MERGE, ALTER and the other statements that name their own target. It ends the job, or throws.
void run_statement(Job& job, const std::string& sql, const engine::StatementFacts& facts,
                   const engine::WriteFacts& write);
// Checks it and finds its types, but writes nothing. Null for one that computes no rows.
std::unique_ptr<engine::Rows> bind_statement(Job& job, const std::string& sql, const engine::StatementFacts& facts,
                                             const engine::WriteFacts& write);

}  // namespace lochan::worker
