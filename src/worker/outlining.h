#pragma once

#include "project/load.h"
#include "worker/inputs.h"

namespace lochan::worker {

// In the form of catalog/outlines.h. A lineage that cannot be known is opaque, and fails nothing.
Json outline_of(Job& job, const Inputs& inputs, const std::string& sql, const std::vector<std::string>& reads);
// With how the asset is written, and what keeps it from being refreshed incrementally, if that is known.
Json described(Json outline, const project::Asset& asset, const std::string& obstacle = {});

// The outline of each asset, by name. Adds a problem for each that cannot be as incremental as it asks.
Json outline_project(Job& job, project::LoadedProject& project);

// Of an asset that has no query for DuckDB to bind.
Json opaque_outline(const project::Asset& asset);

}  // namespace lochan::worker
