#include "parquet/batch.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/error.h"

namespace lochan::parquet {

void Bytes::grow(std::size_t needed) {
  capacity_ = std::max({needed, capacity_ * 2, std::size_t{256}});
  auto larger = std::make_unique_for_overwrite<char[]>(capacity_ + sizeof(std::uint64_t));
  std::ranges::copy(view(), larger.get());
  data_ = std::move(larger);
}

std::size_t width_of(const iceberg::Type& type) {
  using enum iceberg::TypeKind;
  switch (type.kind) {
    case boolean:
      return 1;
    case int32:
    case float32:
    case date:
      return 4;
    case int64:
    case float64:
    case time:
    case timestamp:
    case timestamptz:
      return 8;
    case decimal:  // As Iceberg lays down: int32, int64, or the fewest bytes that hold the digits and a sign.
      if (type.precision <= 18) return type.precision <= 9 ? 4 : 8;
      return static_cast<std::size_t>(std::ceil(((type.precision * std::log2(10.0)) + 1) / 8));
    case uuid:
      return 16;
    case string:
    case binary:
      return 0;
    default:
      throw Error(ErrorKind::internal, "A batch cannot hold the type " + iceberg::type_name(type));
  }
}

void Column::add_decimal(__int128 unscaled) {
  if (width == 4) {
    add(static_cast<std::int32_t>(unscaled));
  } else if (width == 8) {
    add(static_cast<std::int64_t>(unscaled));
  } else {
    char* place = values.extend(width);
    for (std::size_t i = width; i-- > 0; unscaled >>= 8) place[i] = static_cast<char>(unscaled);
  }
}

Batch::Batch(std::span<const iceberg::Field> fields, Use use) : use_(std::move(use)) {
  for (const iceberg::Field& field : fields) columns.push_back({.type = field.type, .width = width_of(field.type)});
}

void Batch::flush() {
  if (rows_ == 0) return;
  use_(*this);
  for (Column& column : columns) {
    column.values.truncate(0);
    column.null_rows.clear();
  }
  rows_ = 0;
  bytes_ = 0;
}

}  // namespace lochan::parquet
