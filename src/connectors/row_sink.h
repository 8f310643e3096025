#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "parquet/batch.h"

namespace lochan::connectors {

struct CivilTime {
  int year = 1970;
  unsigned month = 1, day = 1, hour = 0, minute = 0, second = 0;
  std::int64_t microsecond = 0;
};

// Where a reader puts a table's values, a row at a time and in the order of its columns.
class RowSink : public parquet::Batch {
 public:
  RowSink(std::span<const iceberg::Field> fields, bool fails_on_misfit, Use use);

  // For a value that the column's type cannot hold: it becomes NULL and is counted, or ends the read.
  void add_misfit(parquet::Column& column, std::string_view what);
  void add_decimal_text(parquet::Column& column, std::string_view text);
  void add_civil(parquet::Column& column, const CivilTime& time);  // To a date, time or timestamp.

  std::vector<std::int64_t> misfits;  // By column.

 private:
  std::span<const iceberg::Field> fields_;
  bool fails_on_misfit_;
};

struct IsoMoment {
  std::int64_t micros = 0;  // Since 1970, in UTC if it has an offset.
  bool has_time = false;
  bool has_offset = false;
  bool has_finer_digits = false;
};

// A date that starts with its year, and perhaps a time.
std::optional<IsoMoment> parse_iso_moment(std::string_view text);

}  // namespace lochan::connectors
