#include "dialect/values/units.h"

#include <map>

#include "dialect/errors.h"

namespace lochan::dialect {
namespace {

[[noreturn]] void fail_unit(std::string_view type) {
  fail(std::format("That unit is not supported for type {}.", type));
}

std::int64_t micros_in(Unit unit) {
  static constexpr std::array<std::int64_t, 6> sizes{1, 1000, second_micros, minute_micros, hour_micros, day_micros};
  return sizes.at(std::to_underlying(unit));
}

std::int32_t months_in(Unit unit) {
  static constexpr std::array sizes{1, 3, 12, 120, 1200, 12'000};
  return sizes.at(std::to_underlying(unit) - std::to_underlying(Unit::month));
}

Numeric clock_part(Unit unit, std::int64_t micros) {
  if (unit == Unit::hour) return {micros / hour_micros};
  if (unit == Unit::minute) return {micros % hour_micros / minute_micros};
  return {micros % minute_micros, 3 * std::to_underlying(unit)};
}

std::optional<Numeric> part_of_infinity(Unit unit, int sign) {
  const bool grows =
      (unit >= Unit::year && unit <= Unit::millennium) || (unit >= Unit::iso_year && unit <= Unit::julian);
  return grows ? std::optional(Numeric{sign, 0, Numeric::Kind::infinite}) : std::nullopt;
}

// No year, century or millennium has the number 0.
std::int64_t counted_from_one(int year, int size) {
  return year > 0 ? (year + size - 1) / size : -((size - year) / size);
}

}  // namespace

std::optional<Unit> find_unit(std::string_view name) {
  static const auto units = [] {
    // In the order of the enum. PostgreSQL looks at only ten letters.
    constexpr std::array spellings{"microsecon us usec usecs usecond useconds",
                                   "millisecon ms msec msecs msecond mseconds",
                                   "second seconds s sec secs",
                                   "minute minutes m min mins",
                                   "hour hours h hr hrs",
                                   "day days d",
                                   "week weeks w",
                                   "month months mon mons",
                                   "quarter qtr",
                                   "year years y yr yrs",
                                   "decade decades dec decs",
                                   "century centuries c cent",
                                   "millennium millennia mil mils",
                                   "dow",
                                   "isodow",
                                   "doy",
                                   "isoyear",
                                   "epoch",
                                   "julian j jd",
                                   "timezone",
                                   "timezone_h",
                                   "timezone_m"};
    std::map<std::string, Unit> all;
    for (std::size_t i = 0; i < spellings.size(); ++i) {
      for (const std::string& word : split(spellings[i], ' ')) all[word] = static_cast<Unit>(i);
    }
    return all;
  }();
  const auto found = units.find(to_lower(name.substr(0, 10)));
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

Unit parse_unit(std::string_view name) {
  if (const auto unit = find_unit(name)) return *unit;
  fail(std::format("unit {} not recognized", excerpt(name)), "Use one such as 'year', 'day' or 'epoch'.");
}

std::optional<Numeric> extract(Unit unit, Date date) {
  if (unit < Unit::day || unit > Unit::julian) fail_unit("date");
  if (!date.is_finite()) return part_of_infinity(unit, date.days > 0 ? 1 : -1);
  const Civil day = Civil::of(date);
  switch (unit) {
    case Unit::day:
      return {{day.day}};
    case Unit::week:
      return {{IsoWeek::of(date).week}};
    case Unit::month:
      return {{day.month}};
    case Unit::quarter:
      return {{(day.month + 2) / 3}};
    case Unit::decade:
      return {{floor_divide(day.year, 10)}};
    case Unit::weekday:
      return {{weekday_of(date)}};
    case Unit::iso_weekday:
      return {{((weekday_of(date) + 6) % 7) + 1}};
    case Unit::day_of_year:
      return {{date.days - Civil{day.year}.date().days + 1}};
    case Unit::iso_year:
      return {{counted_from_one(IsoWeek::of(date).year, 1)}};
    case Unit::epoch:
      return {{date.days * 86'400LL}};
    case Unit::julian:
      return {{std::int64_t{date.days} + julian_day_of_1970}};
    default:
      return {{counted_from_one(day.year, months_in(unit) / 12)}};
  }
}

std::optional<Numeric> extract(Unit unit, Timestamp moment) {
  if (!moment.is_finite()) return part_of_infinity(unit, moment.micros > 0 ? 1 : -1);
  if (unit > Unit::julian) fail_unit("timestamp without time zone");
  if (unit < Unit::day) return clock_part(unit, time_of(moment).micros);
  if (unit == Unit::epoch) return Numeric{moment.micros, 6};
  auto part = extract(unit, date_of(moment));
  return unit == Unit::julian ? *part + (Numeric{time_of(moment).micros} / Numeric{day_micros}) : part;
}

std::optional<Numeric> extract(Unit unit, Instant instant, const Zone& zone) {
  if (unit == Unit::epoch || !instant.utc.is_finite()) return extract(unit, instant.utc);
  if (unit < Unit::zone) return extract(unit, zone.local(instant));
  const int seconds = zone.seconds_east_at(instant);
  return Numeric{unit == Unit::zone ? seconds : unit == Unit::zone_hour ? seconds / 3600 : seconds / 60 % 60};
}

Numeric extract(Unit unit, TimeOfDay time) {
  if (unit == Unit::epoch) return {time.micros, 6};
  if (unit >= Unit::day) fail_unit("time without time zone");
  return clock_part(unit, time.micros);
}

Numeric extract(Unit unit, Interval span) {
  if (unit < Unit::day) return clock_part(unit, span.micros);
  if (unit <= Unit::week) return {unit == Unit::day ? span.days : span.days / 7};
  if (unit == Unit::month) return {span.months % 12};
  if (unit == Unit::quarter) return {(span.months % 12 / 3) + (span.months < 0 ? -1 : 1)};
  if (unit <= Unit::millennium) return {span.months / months_in(unit)};
  if (unit != Unit::epoch) fail_unit("interval");
  // Here a year has 365.25 days.
  return {span_micros(span) + (static_cast<Wide>(span.months / 12) * 126 * hour_micros), 6};
}

Timestamp truncate(Unit unit, Timestamp moment) {
  if (unit > Unit::millennium) fail_unit("timestamp");
  if (!moment.is_finite()) return moment;
  if (unit <= Unit::day) return {moment.micros - floor_rest(moment.micros, micros_in(unit))};
  const Date date = date_of(moment);
  if (unit == Unit::week) return timestamp_of({date.days - ((weekday_of(date) + 6) % 7)});
  const Civil day = Civil::of(date);
  const int first_month = unit >= Unit::century ? 12 : 0;
  const std::int64_t months = (day.year * 12LL) + day.month - 1;
  const std::int64_t kept = months - floor_rest(months - first_month, months_in(unit));
  return timestamp_of(
      Civil{static_cast<int>(floor_divide(kept, 12)), static_cast<int>(floor_rest(kept, 12)) + 1}.date());
}

// Within a day the offset stays, so each of the two hours that have one name is a group of its own.
Instant truncate(Unit unit, Instant instant, const Zone& zone) {
  const Timestamp local = zone.local(instant);
  const Timestamp start = truncate(unit, local);
  return unit < Unit::day ? Instant{{instant.utc.micros - (local.micros - start.micros)}} : zone.instant(start);
}

Interval truncate(Unit unit, Interval span) {
  if (unit == Unit::week || unit > Unit::millennium) fail_unit("interval");
  if (unit >= Unit::month) return {.months = span.months / months_in(unit) * months_in(unit)};
  span.micros = unit == Unit::day ? 0 : span.micros / micros_in(unit) * micros_in(unit);
  return span;
}

Timestamp bin(Interval stride, Timestamp moment, Timestamp origin) {
  if (!moment.is_finite()) return moment;
  if (!origin.is_finite()) fail_range("origin");
  if (stride.months != 0) fail("timestamps cannot be binned into intervals containing months or years");
  const Wide size = span_micros(stride);
  if (size <= 0) fail("stride must be greater than zero");
  const Wide rest = (static_cast<Wide>(moment.micros) - origin.micros) % size;
  return checked_timestamp(moment.micros - rest - (rest < 0 ? size : 0));
}

}  // namespace lochan::dialect
