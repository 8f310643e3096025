#pragma once

#include "worker/runtime/job.h"
#include "worker/tasks/project_format.h"

namespace lochan::worker {

// lochan.yaml with its assets, checks and macros.
std::unique_ptr<ProjectFormat> own_format(Job& job, project::LoadOptions options);

}  // namespace lochan::worker
