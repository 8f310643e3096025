#include "dialect/values/moments.h"

#include <array>
#include <cmath>

#include "dialect/errors.h"

namespace lochan::dialect {
namespace {

namespace chrono = std::chrono;

// The calendar repeats after these, and the library's years end at 32,767.
constexpr std::int64_t cycle_years = 400, cycle_days = 146'097;

std::int64_t whole_part(double number) {
  if (!(std::abs(number) < 9e18)) fail_range("interval");
  return static_cast<std::int64_t>(number);
}

// Fractions of months pass down as 30 days, and those of days as 24 hours.
Interval of_fractions(double months, double days, double micros) {
  const auto to_micros = [](double number) { return std::rint(number * 1e6) / 1e6; };
  const double passed_days = to_micros((months - std::trunc(months)) * 30);
  const double seconds = to_micros((days - std::trunc(days) + passed_days - std::trunc(passed_days)) * 86'400);
  const double carried_days = std::trunc(seconds / 86'400);
  return checked_interval(whole_part(months), whole_part(days) + whole_part(passed_days) + whole_part(carried_days),
                          whole_part(std::rint(micros + ((seconds - (carried_days * 86'400)) * 1e6))));
}

Timestamp add_months(Timestamp moment, std::int32_t months) {
  const Civil start = Civil::of(date_of(moment));
  const std::int64_t count = (start.year * 12LL) + start.month - 1 + months;
  Civil end{static_cast<int>(floor_divide(count, 12)), static_cast<int>(floor_rest(count, 12)) + 1};
  end.day = std::min(start.day, days_in_month(end.year, end.month));
  return timestamp_of(end.date(), time_of(moment).micros);
}

// Gives the lesser part the sign of the greater.
void align(std::int64_t& greater, std::int64_t& lesser, std::int64_t unit, int sign) {
  if (sign == 0 || (sign > 0 ? lesser >= 0 : lesser <= 0)) return;
  lesser += sign * unit;
  greater -= sign;
}

int sign_of(std::int64_t number) { return (number > 0) - (number < 0); }

}  // namespace

Civil Civil::of(Date date) {
  const chrono::year_month_day day{chrono::sys_days(chrono::days(date.days % cycle_days))};
  return {static_cast<int>(day.year()) + static_cast<int>(date.days / cycle_days * cycle_years),
          static_cast<int>(static_cast<unsigned>(day.month())), static_cast<int>(static_cast<unsigned>(day.day()))};
}

Date Civil::date() const {
  if (month < 1 || month > 12 || day < 1 || day > days_in_month(year, month)) fail_range("date/time field value");
  const chrono::sys_days near = chrono::year(static_cast<int>(year % cycle_years)) / month / day;
  return checked_date(near.time_since_epoch().count() + (year / cycle_years * cycle_days));
}

int days_in_month(int year, int month) {
  const auto last = chrono::year(static_cast<int>(year % cycle_years)) / month / chrono::last;
  return static_cast<int>(static_cast<unsigned>(last.day()));
}

int weekday_of(Date date) { return static_cast<int>(floor_rest(date.days + 4LL, 7)); }

// A week belongs to the year of its Thursday.
IsoWeek IsoWeek::of(Date date) {
  const Date thursday{date.days + 3 - ((weekday_of(date) + 6) % 7)};
  const int year = Civil::of(thursday).year;
  return {year, ((thursday.days - Civil{year}.date().days) / 7) + 1};
}

Date IsoWeek::monday() const {
  const Date fourth = Civil{year, 1, 4}.date();
  return checked_date(fourth.days - ((weekday_of(fourth) + 6) % 7) + ((week - 1LL) * 7));
}

std::string_view month_name(int month) {
  static constexpr std::array names{"January", "February", "March",     "April",   "May",      "June",
                                    "July",    "August",   "September", "October", "November", "December"};
  return names.at(month - 1);
}

std::string_view weekday_name(int weekday) {
  static constexpr std::array names{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"};
  return names.at(weekday);
}

Date checked_date(std::int64_t days) {
  constexpr std::int64_t last = 2'145'042'905;  // The end of the year 5,874,897.
  if (days < -julian_day_of_1970 || days > last) fail_range("date");
  return {static_cast<std::int32_t>(days)};
}

Timestamp checked_timestamp(__int128 micros) {
  if (micros < -julian_day_of_1970 * day_micros || micros >= INT64_MAX - day_micros) fail_range("timestamp");
  return {static_cast<std::int64_t>(micros)};
}

Interval checked_interval(std::int64_t months, std::int64_t days, __int128 micros) {
  if (!std::in_range<std::int32_t>(months) || !std::in_range<std::int32_t>(days) || micros > INT64_MAX ||
      micros < -INT64_MAX)
    fail_range("interval");
  return {static_cast<std::int32_t>(months), static_cast<std::int32_t>(days), static_cast<std::int64_t>(micros)};
}

Timestamp timestamp_of(Date date, std::int64_t micros_of_day) {
  if (!date.is_finite()) return {date.days > 0 ? INT64_MAX : -INT64_MAX};
  return checked_timestamp((static_cast<__int128>(date.days) * day_micros) + micros_of_day);
}

Date date_of(Timestamp moment) {
  if (!moment.is_finite()) return {moment.micros > 0 ? INT32_MAX : -INT32_MAX};
  return {static_cast<std::int32_t>(floor_divide(moment.micros, day_micros))};
}

TimeOfDay time_of(Timestamp moment) { return {floor_rest(moment.micros, day_micros)}; }

Timestamp add(Timestamp moment, Interval span) {
  if (!moment.is_finite()) return moment;
  if (span.months != 0) moment = add_months(moment, span.months);
  return checked_timestamp(moment.micros + span_micros({0, span.days, span.micros}));
}

// Months and days move the clock on the wall, each in a step of its own.
Instant add(const Zone& zone, Instant instant, Interval span) {
  if (span.months != 0) instant = zone.instant(add(zone.local(instant), {.months = span.months}));
  if (span.days != 0) instant = zone.instant(add(zone.local(instant), {.days = span.days}));
  return {add(instant.utc, {.micros = span.micros})};
}

Interval operator-(Interval span) {
  return checked_interval(-std::int64_t{span.months}, -std::int64_t{span.days}, -static_cast<__int128>(span.micros));
}

Interval operator+(Interval a, Interval b) {
  return checked_interval(std::int64_t{a.months} + b.months, std::int64_t{a.days} + b.days,
                          static_cast<__int128>(a.micros) + b.micros);
}

Interval operator-(Timestamp a, Timestamp b) {
  if (!a.is_finite() || !b.is_finite()) refuse("An infinite interval");
  return justify_hours(checked_interval(0, 0, static_cast<__int128>(a.micros) - b.micros));
}

Interval multiplied(Interval span, double factor) {
  return of_fractions(span.months * factor, span.days * factor, static_cast<double>(span.micros) * factor);
}

Interval divided(Interval span, double divisor) {
  if (divisor == 0) fail_division();
  return of_fractions(span.months / divisor, span.days / divisor, static_cast<double>(span.micros) / divisor);
}

// Field by field. A borrowed month is as long as that of the earlier moment.
Interval age(Timestamp later, Timestamp earlier, bool is_negative) {
  if (!later.is_finite() || !earlier.is_finite()) refuse("An infinite interval");
  if (is_negative) return -age(earlier, later, false);
  const Civil end = Civil::of(date_of(later));
  const Civil start = Civil::of(date_of(earlier));
  const std::int64_t micros = time_of(later).micros - time_of(earlier).micros;
  std::int64_t months = ((end.year - start.year) * 12LL) + end.month - start.month;
  int days = end.day - start.day - (micros < 0 ? 1 : 0);
  for (; days < 0; --months) days += days_in_month(start.year, start.month);
  return checked_interval(months, days, floor_rest(micros, day_micros));
}

Interval justify_hours(Interval span) {
  std::int64_t days = span.days + (span.micros / day_micros);
  std::int64_t micros = span.micros % day_micros;
  align(days, micros, day_micros, sign_of(days));
  return checked_interval(span.months, days, micros);
}

Interval justify_days(Interval span) {
  std::int64_t months = std::int64_t{span.months} + (span.days / 30);
  std::int64_t days = span.days % 30;
  align(months, days, 30, sign_of(months));
  return checked_interval(months, days, span.micros);
}

Interval justify_interval(Interval span) {
  const __int128 micros = span_micros(span);
  const auto days = static_cast<std::int64_t>(micros / day_micros);
  return checked_interval(days / 30, days % 30, micros % day_micros);
}

__int128 span_micros(Interval span) {
  return (((static_cast<__int128>(span.months) * 30) + span.days) * day_micros) + span.micros;
}

std::int64_t rounded_micros(std::int64_t micros, int places) {
  std::int64_t unit = 1;
  for (int place = std::max(places, 0); place < 6; ++place) unit *= 10;
  const __int128 near = (static_cast<__int128>(micros) + (sign_of(micros) * (unit / 2))) / unit * unit;
  return checked_interval(0, 0, near).micros;
}

// Halves go away from the year 2000.
Timestamp rounded(Timestamp moment, int places) {
  constexpr std::int64_t origin = days_from_1970_to_2000 * day_micros;
  return moment.is_finite() ? Timestamp{origin + rounded_micros(moment.micros - origin, places)} : moment;
}

}  // namespace lochan::dialect
