#pragma once

#include <duckdb/planner/table_filter.hpp>
#include <duckdb/storage/statistics/base_statistics.hpp>
#include <memory>
#include <vector>

#include "engine/duck/duckdb.h"
#include "iceberg/manifest.h"
#include "iceberg/types.h"

// What the statistics in manifests tell the planner.
namespace lochan::engine {

using DataFiles = std::vector<std::shared_ptr<const iceberg::DataFile>>;

// False only if no row of the file can pass the filter on that column.
bool may_match(const iceberg::DataFile& file, const iceberg::Field& column, const dd::TableFilter& filter);

// The range of a column over all the files; null if it is not known for certain.
dd::unique_ptr<dd::BaseStatistics> column_range(const DataFiles& files, const iceberg::Field& column);

}  // namespace lochan::engine
