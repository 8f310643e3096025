#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "iceberg/types.h"

// Single values in the binary form that manifests use for the bounds of a column.
namespace lochan::iceberg {

using Literal = std::variant<bool,
                             std::int64_t,  // int, long, date (days), time and timestamps (microseconds)
                             double,        // float, double
                             __int128,      // decimal, unscaled
                             std::string>;  // string, uuid (16 bytes), fixed, binary

// Throws `invalid` for a value that is not of the type. NaN is never a bound.
std::string encode_bound(const Type& type, const Literal& value);

// Also reads a bound that was written before its column was widened. Throws `corrupt`.
Literal decode_bound(const Type& type, std::string_view bytes);

// Encoded bounds that enclose a column's least and greatest value. Strings are cut to 16 characters and binaries to
// 16 bytes, and a zero stands for both of its signs. A long value may have no short upper bound.
std::string lower_bound_of(const Type& type, const Literal& least);
std::optional<std::string> upper_bound_of(const Type& type, const Literal& greatest);

}  // namespace lochan::iceberg
