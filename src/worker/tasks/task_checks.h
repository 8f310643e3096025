#pragma once

#include "protocol/work/tasks.h"
#include "worker/dbt/renderer.h"
#include "worker/queries/inputs.h"

namespace lochan::worker {

// On the task's table as `inputs` has it, which may be a staged one.
void run_checks(Job& job, Inputs& inputs, dbt::Renderer& renderer, const work::BuildTask& task, work::TaskBuilt& built);
// Whether a check of that kind has not passed.
bool has_failed_check(const std::vector<model::CheckVerdict>& verdicts, project::OnFailure kind);
model::CheckedTable checked_table(const iceberg::TableMetadata& table);

}  // namespace lochan::worker
