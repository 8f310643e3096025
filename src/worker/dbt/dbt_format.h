#pragma once

#include "worker/runtime/job.h"
#include "worker/tasks/project_format.h"

namespace lochan::worker::dbt {

std::unique_ptr<ProjectFormat> dbt_format(Job& job, const work::Deploy& order, project::LoadOptions options);

}  // namespace lochan::worker::dbt
