// The text forms of dates, times and intervals.
#pragma once

#include "dialect/values/units.h"

namespace lochan::dialect {

enum class DateOrder : std::uint8_t { month_first, day_first, year_first };

// The settings of a connection that change how values are read and written.
struct Formats {
  Zone zone;
  DateOrder date_order = DateOrder::month_first;
  bool has_iso_intervals = false;
  int extra_float_digits = 1;
  Instant now;  // When the transaction began.
};

// What may follow the word INTERVAL, as in DAY TO SECOND(3).
struct IntervalFields {
  int places = 6;
  Unit first = Unit::year, last = Unit::second;
};

Date parse_date(const Formats& formats, std::string_view text);
TimeOfDay parse_time(const Formats& formats, std::string_view text);
Timestamp parse_timestamp(const Formats& formats, std::string_view text);
Instant parse_instant(const Formats& formats, std::string_view text);
Interval parse_interval(std::string_view text, IntervalFields fields = {});
Interval fitted(Interval span, IntervalFields fields);
// Seconds for [+-]H[:MM[:SS]], or for [+-]HHMM if it may be packed.
std::optional<int> parse_offset(std::string_view text, bool may_be_packed);
// Whether the text stands for another moment tomorrow.
bool names_present(std::string_view text);

std::string date_text(Date date);
std::string time_text(TimeOfDay time);
// JSON has a T before the time, and always the offset's minutes.
std::string timestamp_text(Timestamp moment, bool is_for_json = false);
std::string instant_text(const Zone& zone, Instant instant, bool is_for_json = false);
std::string interval_text(Interval span, bool is_iso = false);
std::string offset_text(int seconds_east, bool always_has_minutes = false);

// to_char, to_date and to_timestamp.
std::string formatted(Timestamp moment, std::string_view pattern);
std::string formatted(const Zone& zone, Instant instant, std::string_view pattern);
std::string formatted(Interval span, std::string_view pattern);
std::string formatted(const Numeric& number, std::string_view pattern);
std::string formatted(double number, int sure_digits, std::string_view pattern);
Date parse_date_by(std::string_view text, std::string_view pattern);
Instant parse_instant_by(const Zone& zone, std::string_view text, std::string_view pattern);
std::optional<Numeric> parse_number_by(std::string_view text, std::string_view pattern);

}  // namespace lochan::dialect
