#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "iceberg/evolution.h"

namespace lochan::iceberg {

// A change to one column, or to one field of a struct, that leaves every stored row readable.
struct Alteration {
  enum class Kind : std::uint8_t { add, drop, rename, widen, allow_null };

  Kind kind = Kind::add;
  std::vector<std::string> path;
  std::string new_name;
  Type type;
  bool is_conditional = false;  // IF EXISTS, or IF NOT EXISTS.
};

// Throws `invalid`.
EvolvedSchema alter_schema(const Schema& current, int last_column_id, const Alteration& alteration);

}  // namespace lochan::iceberg
