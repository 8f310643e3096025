#pragma once

#include "model/project.h"
#include "project/unit_tests.h"
#include "worker/runtime/job.h"

namespace lochan::worker {

// How the asset's rows differ from those that the test expects, or nothing. It reads no table's rows, and it gives the
// job a new session.
std::string run_unit_test(Job& job, const project::Asset& asset, const project::UnitTest& test,
                          const model::ProjectLineage& lineage);

}  // namespace lochan::worker
