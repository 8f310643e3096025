#pragma once

#include <optional>
#include <string>

#include "iceberg/bounds.h"

namespace lochan::parquet {

// The least and the greatest of a column's values, leaving out NaN.
struct Extremes {
  void add(const iceberg::Type& type, std::string_view plain);
  void add(const Extremes& other);

  std::optional<iceberg::Literal> least, greatest;
  std::int64_t nans = 0;
};

}  // namespace lochan::parquet
