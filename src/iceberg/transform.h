#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "iceberg/bounds.h"
#include "iceberg/types.h"

namespace lochan::iceberg {

// What turns a column's value into a partition's.
struct Transform {
  enum class Kind : std::uint8_t { identity, bucket, truncate, year, month, day, hour, always_null, unknown };

  Kind kind = Kind::identity;
  int parameter = 0;  // The number of buckets, or the width.

  // From and to its spelling in metadata: "day", "bucket[16]".
  static Transform parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  [[nodiscard]] bool suits(const Type& source) const;
  [[nodiscard]] Type result_type(const Type& source) const;
  // Absent for `void`. The transform must suit the type.
  [[nodiscard]] std::optional<Literal> apply(const Type& source, const Literal& value) const;
  // Whether a smaller value never gives a greater result.
  [[nodiscard]] bool keeps_order() const { return kind != Kind::bucket && kind < Kind::always_null; }

  bool operator==(const Transform&) const = default;
};

}  // namespace lochan::iceberg
