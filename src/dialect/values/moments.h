// Dates, times and intervals, in the engine's own units.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace lochan::dialect {

inline constexpr std::int64_t second_micros = 1'000'000, minute_micros = 60 * second_micros,
                              hour_micros = 60 * minute_micros, day_micros = 24 * hour_micros;
inline constexpr std::int32_t days_from_1970_to_2000 = 10'957;  // From where PostgreSQL counts.
inline constexpr std::int32_t julian_day_of_1970 = 2'440'588;

// The infinities are the largest number and its negative.
struct Date {
  [[nodiscard]] bool is_finite() const { return days != INT32_MAX && days != -INT32_MAX; }
  std::int32_t days = 0;  // From 1970.
};
struct TimeOfDay {
  std::int64_t micros = 0;
};
struct Timestamp {
  [[nodiscard]] bool is_finite() const { return micros != INT64_MAX && micros != -INT64_MAX; }
  std::int64_t micros = 0;
};
// A timestamp with time zone.
struct Instant {
  Timestamp utc;
};
struct Interval {
  std::int32_t months = 0, days = 0;
  std::int64_t micros = 0;
};

inline std::int64_t floor_divide(std::int64_t a, std::int64_t b) { return (a / b) - (a % b < 0 ? 1 : 0); }
inline std::int64_t floor_rest(std::int64_t a, std::int64_t b) { return a - (floor_divide(a, b) * b); }

// A day in the Gregorian calendar. The year 0 is 1 BC.
struct Civil {
  static Civil of(Date date);
  [[nodiscard]] Date date() const;  // Throws if there is no such day.
  int year = 1, month = 1, day = 1;
};

int days_in_month(int year, int month);
int weekday_of(Date date);  // Sunday is 0.
struct IsoWeek {
  static IsoWeek of(Date date);
  [[nodiscard]] Date monday() const;
  int year = 1, week = 1;
};
std::string_view month_name(int month);
std::string_view weekday_name(int weekday);

// These throw beyond PostgreSQL's range.
Date checked_date(std::int64_t days);
Timestamp checked_timestamp(__int128 micros);
Interval checked_interval(std::int64_t months, std::int64_t days, __int128 micros);
Timestamp timestamp_of(Date date, std::int64_t micros_of_day = 0);
Date date_of(Timestamp moment);
TimeOfDay time_of(Timestamp moment);

class Zone {
 public:
  Zone() = default;  // UTC.
  static Zone fixed(int seconds_east, std::string abbreviation = {});
  // A name, or an offset with POSIX's sign, where UTC+3 lies to the west.
  static Zone named(std::string_view name);
  // The same, but an abbreviation comes first, as in AT TIME ZONE.
  static Zone parse(std::string_view text);
  static std::optional<Zone> abbreviated(std::string_view text);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_fixed() const { return rules_ == nullptr; }
  [[nodiscard]] bool is_utc() const { return is_fixed() && seconds_east_ == 0; }
  [[nodiscard]] int seconds_east_at(Instant instant) const;
  [[nodiscard]] std::string abbreviation_at(Instant instant) const;
  [[nodiscard]] Timestamp local(Instant instant) const;
  [[nodiscard]] Instant instant(Timestamp local) const;

 private:
  [[nodiscard]] const std::chrono::sys_info& period_at(std::int64_t micros) const;

  const std::chrono::time_zone* rules_ = nullptr;
  int seconds_east_ = 0;
  std::string name_ = "UTC", abbreviation_ = "UTC";
};

Timestamp add(Timestamp moment, Interval span);
Instant add(const Zone& zone, Instant instant, Interval span);
Interval operator-(Interval span);
Interval operator+(Interval a, Interval b);
Interval operator-(Timestamp a, Timestamp b);
Interval multiplied(Interval span, double factor);
Interval divided(Interval span, double divisor);
Interval age(Timestamp later, Timestamp earlier, bool is_negative);
Interval justify_hours(Interval span);
Interval justify_days(Interval span);
Interval justify_interval(Interval span);
__int128 span_micros(Interval span);  // With months of 30 days.
std::int64_t rounded_micros(std::int64_t micros, int places);
Timestamp rounded(Timestamp moment, int places);

}  // namespace lochan::dialect
