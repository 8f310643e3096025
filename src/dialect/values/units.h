// Parts of dates, times and intervals: EXTRACT and date_trunc.
#pragma once

#include "dialect/values/moments.h"
#include "dialect/values/numeric.h"

namespace lochan::dialect {

enum class Unit : std::uint8_t {
  microsecond,
  millisecond,
  second,
  minute,
  hour,
  day,
  week,
  month,
  quarter,
  year,
  decade,
  century,
  millennium,
  weekday,
  iso_weekday,
  day_of_year,
  iso_year,
  epoch,
  julian,
  zone,
  zone_hour,
  zone_minute,
};

std::optional<Unit> find_unit(std::string_view name);
Unit parse_unit(std::string_view name);

// Of an infinity, only the parts that keep growing have a value.
std::optional<Numeric> extract(Unit unit, Date date);
std::optional<Numeric> extract(Unit unit, Timestamp moment);
std::optional<Numeric> extract(Unit unit, Instant instant, const Zone& zone);
Numeric extract(Unit unit, TimeOfDay time);
Numeric extract(Unit unit, Interval span);

Timestamp truncate(Unit unit, Timestamp moment);
Instant truncate(Unit unit, Instant instant, const Zone& zone);
Interval truncate(Unit unit, Interval span);
Timestamp bin(Interval stride, Timestamp moment, Timestamp origin);

}  // namespace lochan::dialect
