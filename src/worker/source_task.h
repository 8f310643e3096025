#pragma once

#include "project/manifest.h"
#include "worker/table_write.h"

namespace lochan::worker {

// Stages the rows of an asset that `sources` declares.
std::unique_ptr<TableWrite> stage_source(Job& job, const project::Asset& asset, Target target);

}  // namespace lochan::worker
