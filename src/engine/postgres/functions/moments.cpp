// Functions and operators of dates, times and intervals. The engine's own always work in UTC, which keeps a
// connection's time zone from changing what a policy or another dialect's view means.
#include <cmath>

#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

using dialect::day_micros;
using dialect::Unit;
using dialect::Zone;

Date days_after(Date date, std::int64_t days) {
  return date.is_finite() ? dialect::checked_date(date.days + days) : date;
}
TimeOfDay time_after(TimeOfDay time, std::int64_t micros) {
  return {dialect::floor_rest(time.micros + (micros % day_micros), day_micros)};
}

// Also with its operands the other way round.
template <typename Result, typename Left, typename Right>
void add_commuting(Functions& all, const char* name, Result (*function)(Left, Right)) {
  all.add(name, function);
  all.add(name, [function](Right right, Left left) { return function(left, right); });
}

void add_moment_operators(Functions& all) {
  add_commuting(all, "+", +[](Date date, std::int32_t days) { return days_after(date, days); });
  add_commuting(all, "+", +[](Date date, Interval span) { return add(timestamp_of(date), span); });
  add_commuting(all, "+", +[](Date date, TimeOfDay time) { return timestamp_of(date, time.micros); });
  add_commuting(all, "+", +[](Timestamp moment, Interval span) { return add(moment, span); });
  add_commuting(all, "+", +[](TimeOfDay time, Interval span) { return time_after(time, span.micros); });
  add_commuting(all, "*", dialect::multiplied);
  all.add("+ date_add",
          [](const Formats& formats, Instant instant, Interval span) { return add(formats.zone, instant, span); });
  all.add("+", [](const Formats& formats, Interval span, Instant instant) { return add(formats.zone, instant, span); });
  all.add("+", [](Interval a, Interval b) { return a + b; });
  all.add("-", [](Date date, std::int32_t days) { return days_after(date, -std::int64_t{days}); });
  all.add("-", [](Date a, Date b) {
    return a.is_finite() && b.is_finite() ? a.days - b.days : (dialect::fail("cannot subtract infinite dates"), 0);
  });
  all.add("-", [](Date date, Interval span) { return add(timestamp_of(date), -span); });
  all.add("-", [](Timestamp moment, Interval span) { return add(moment, -span); });
  all.add("- date_subtract",
          [](const Formats& formats, Instant instant, Interval span) { return add(formats.zone, instant, -span); });
  all.add("-", [](TimeOfDay time, Interval span) { return time_after(time, -span.micros); });
  all.add("-", [](TimeOfDay a, TimeOfDay b) { return Interval{.micros = a.micros - b.micros}; });
  all.add("-", [](Timestamp a, Timestamp b) { return a - b; });
  all.add("-", [](Instant a, Instant b) { return a.utc - b.utc; });
  all.add("-", [](Interval a, Interval b) { return a + -b; });
  all.add("-", [](Interval span) { return -span; });
  all.add("/", dialect::divided);
  all.add("date_add", [](Instant instant, Interval span, const Zone& zone) { return add(zone, instant, span); });
  all.add("date_subtract", [](Instant instant, Interval span, const Zone& zone) { return add(zone, instant, -span); });
}

// A part has the same decimals in all rows, so with a constant unit it is a DECIMAL.
template <typename Moment, typename Extract>
void add_extraction(Functions& all, const Extract& extract) {
  const Kernel exact = kernel("extract", [extract](const Formats& formats, Unit unit, Moment moment) {
    return optional<Numeric>(extract(formats, unit, moment));
  });
  all.build(
      "extract", std::format("text {}", Codec<Moment>::type.entry().name), [exact](Binder& binder, Formulas& given) {
        Kernel chosen = exact;
        const auto name = binder.value_of(given[0]);
        const auto unit = name && !given[1]->IsFoldable() ? dialect::find_unit(name->ToString()) : std::nullopt;
        const bool has_seconds = unit == Unit::second || (unit == Unit::epoch && !std::same_as<Moment, Date>);
        if (unit && unit != Unit::julian)
          chosen.result = dd::LogicalType::DECIMAL(unit == Unit::epoch ? 24 : 18, has_seconds                 ? 6
                                                                                  : unit == Unit::millisecond ? 3
                                                                                                              : 0);
        return call_kernel(binder.context, std::move(chosen), std::move(given));
      });
  all.add("date_part", [extract](const Formats& formats, Unit unit, Moment moment) {
    if constexpr (std::same_as<Moment, Date>) {
      return dialect::extract(unit, timestamp_of(moment)).transform([](const Numeric& part) { return part.real(); });
    } else {
      return optional<Numeric>(extract(formats, unit, moment)).transform([](const Numeric& part) {
        return part.real();
      });
    }
  });
}

void add_moment_parts(Functions& all) {
  const auto plain = [](const Formats&, Unit unit, auto moment) { return dialect::extract(unit, moment); };
  add_extraction<Date>(all, plain);
  add_extraction<Timestamp>(all, plain);
  add_extraction<TimeOfDay>(all, plain);
  add_extraction<Interval>(all, plain);
  add_extraction<Instant>(
      all, [](const Formats& formats, Unit unit, Instant instant) { return extract(unit, instant, formats.zone); });
  all.add("date_trunc", [](Unit unit, Timestamp moment) { return truncate(unit, moment); });
  all.add("date_trunc", [](Unit unit, Interval span) { return truncate(unit, span); });
  all.add("date_trunc",
          [](const Formats& formats, Unit unit, Instant instant) { return truncate(unit, instant, formats.zone); });
  all.add("date_trunc", [](Unit unit, Instant instant, const Zone& zone) { return truncate(unit, instant, zone); });
  all.add("date_bin", dialect::bin);
  all.add("date_bin", [](Interval stride, Instant instant, Instant origin) {
    return Instant{bin(stride, instant.utc, origin.utc)};
  });
  all.add("isfinite", [](Date date) { return date.is_finite(); });
  all.add("isfinite", [](Timestamp moment) { return moment.is_finite(); });
  all.add("isfinite", [](Instant instant) { return instant.utc.is_finite(); });
  all.add("isfinite", [](Interval) { return true; });
  all.add("justify_days", dialect::justify_days);
  all.add("justify_hours", dialect::justify_hours);
  all.add("justify_interval", dialect::justify_interval);
  all.add("age", [](Timestamp a, Timestamp b) { return age(a, b, a.micros < b.micros); });
  all.add("age", [](const Formats& formats, Instant a, Instant b) {
    const Timestamp later = formats.zone.local(a);
    const Timestamp earlier = formats.zone.local(b);
    if ((later.micros < earlier.micros) != (a.utc.micros < b.utc.micros))
      dialect::refuse("An age within the hour that the clocks repeat");
    return age(later, earlier, a.utc.micros < b.utc.micros);
  });
  for (const char* type : {"timestamp", "timestamptz"}) {
    all.build("age", type, [](Binder& binder, Formulas& given) {
      Formula today = binder.cast(binder.call("current_date", {}), type_of(given[0]));
      return binder.call("age", formulas(std::move(today), std::move(given[0])));
    });
  }
}

TimeOfDay made_time(std::int32_t hours, std::int32_t minutes, double seconds) {
  if (hours < 0 || minutes < 0 || minutes > 59 || std::isnan(seconds) || seconds < 0 || seconds > 60)
    dialect::fail_range("time field value");
  const std::int64_t micros =
      (hours * dialect::hour_micros) + (minutes * dialect::minute_micros) + std::llrint(seconds * 1e6);
  return micros > day_micros ? (dialect::fail_range("time field value"), TimeOfDay()) : TimeOfDay{micros};
}

Date made_date(std::int32_t year, std::int32_t month, std::int32_t day) {
  if (year == 0) dialect::fail_range("date field value");
  return dialect::Civil{year < 0 ? year + 1 : year, month, day}.date();
}

std::int64_t micros_of_seconds(double seconds) {
  if (!(std::abs(seconds) < 9e12)) dialect::fail_range("timestamp or interval");
  return std::llrint(seconds * 1e6);
}

void add_moment_makers(Functions& all) {
  using Part = std::int32_t;
  const auto made = [](Part year, Part month, Part day, Part hours, Part minutes, double seconds) {
    return timestamp_of(made_date(year, month, day), made_time(hours, minutes, seconds).micros);
  };
  all.add("make_date", made_date);
  all.add("make_time", made_time);
  all.add("make_timestamp", made);
  all.add("make_timestamptz",
          [=](const Formats& formats, Part year, Part month, Part day, Part hours, Part minutes, double seconds) {
            return formats.zone.instant(made(year, month, day, hours, minutes, seconds));
          });
  all.add("make_timestamptz", [=](Part year, Part month, Part day, Part hours, Part minutes, double seconds,
                                  Text zone) {
    const auto east = zone.starts_with('+') || zone.starts_with('-') ? dialect::parse_offset(zone, true) : std::nullopt;
    return (east ? Zone::fixed(*east) : Zone::parse(zone)).instant(made(year, month, day, hours, minutes, seconds));
  });
  all.add("make_interval",
          [](Part years, Part months, Part weeks, Part days, Part hours, Part minutes, double seconds) {
            return dialect::checked_interval((years * 12LL) + months, (weeks * 7LL) + days,
                                             (dialect::Wide{hours} * dialect::hour_micros) +
                                                 (minutes * dialect::minute_micros) + micros_of_seconds(seconds));
          });
  all.add("to_timestamp", [](double seconds) {
    if (std::isinf(seconds)) return Instant{{seconds > 0 ? INT64_MAX : -INT64_MAX}};
    constexpr std::int64_t to_2000 = dialect::days_from_1970_to_2000 * 86'400LL;
    return Instant{
        dialect::checked_timestamp(micros_of_seconds(seconds - to_2000) + (to_2000 * dialect::second_micros))};
  });
  all.add("to_timestamp", [](const Formats& formats, Text text, Text pattern) {
    return parse_instant_by(formats.zone, text, pattern);
  });
  all.add("to_date", dialect::parse_date_by);
  all.add("to_char", [](Timestamp moment, Text pattern) {
    return moment.is_finite() && !pattern.empty() ? optional(formatted(moment, pattern)) : std::nullopt;
  });
  all.add("to_char", [](const Formats& formats, Instant instant, Text pattern) {
    return instant.utc.is_finite() && !pattern.empty() ? optional(formatted(formats.zone, instant, pattern))
                                                       : std::nullopt;
  });
  all.add("to_char", [](Interval span, Text pattern) {
    return pattern.empty() ? std::nullopt : optional(formatted(span, pattern));
  });
}

void add_zones(Functions& all) {
  const auto zone_of = [](Interval span) {
    if (span.months != 0 || span.days != 0 || std::abs(span.micros) > 1000 * day_micros)
      dialect::fail("An interval for a time zone must not include months or days.");
    return Zone::fixed(static_cast<int>(span.micros / dialect::second_micros));
  };
  all.add("timezone", [](const Zone& zone, Timestamp moment) { return zone.instant(moment); });
  all.add("timezone", [](const Zone& zone, Instant instant) { return zone.local(instant); });
  all.add("timezone", [=](Interval span, Timestamp moment) { return zone_of(span).instant(moment); });
  all.add("timezone", [=](Interval span, Instant instant) { return zone_of(span).local(instant); });
  all.add("timezone", [](const Formats& formats, Timestamp moment) { return formats.zone.instant(moment); });
  all.add("timezone", [](const Formats& formats, Instant instant) { return formats.zone.local(instant); });
  all.form("timezone", 1, [](Binder&, Formulas& given) -> Formula {
    return type_of(given.back()) == Oid::time ? (dialect::refuse("The type time with time zone"), nullptr) : nullptr;
  });
}

// A period holds its start but not its end, and an unknown end lies somewhere after the start.
Formula bind_overlap(Binder& binder, Formulas& given) {
  for (const idx_t start : {0, 2}) {
    if (type_of(given[start + 1]) == Oid::interval)
      given[start + 1] = binder.call("+", formulas(given[start]->Copy(), std::move(given[start + 1])));
  }
  if (!binder.unify(given) || type_of(given[0]).category() != dialect::Category::moment)
    Binder::fail_types("overlaps", given);
  for (Formula& each : given)
    each = binder.cast(binder.call("extract", formulas(constant(dd::Value("epoch")), std::move(each))), Oid::numeric);
  using Bound = optional<Numeric>;
  return binder.apply(kernel("overlaps",
                             [](Bound a, Bound a_end, Bound b, Bound b_end) -> optional<bool> {
                               for (const auto& [start, end] : {std::pair(&a, &a_end), {&b, &b_end}}) {
                                 if (!*start || (*end && compare(**start, **end) > 0)) std::swap(*start, *end);
                               }
                               if (!a || !b) return std::nullopt;
                               const int order = compare(*a, *b);
                               const Bound& earlier_end = order > 0 ? b_end : a_end;
                               if (order != 0 && earlier_end && compare(order > 0 ? *a : *b, *earlier_end) < 0)
                                 return true;
                               return a_end && b_end ? optional(order == 0) : std::nullopt;
                             }),
                      std::move(given));
}

// In an asset that reads a view, the engine's clock lets the refresh follow the time.
void add_clocks(Functions& all) {
  for (const auto& [names, type] : {std::pair("now current_timestamp transaction_timestamp", Oid::timestamptz),
                                    {"current_date", Oid::date},
                                    {"localtimestamp", Oid::timestamp},
                                    {"localtime", Oid::time}}) {
    all.build(names, "", [type](Binder& binder, Formulas&) {
      if (binder.client.is_present) session_of(binder.context).note_variation("now()");
      return binder.cast(
          binder.client.is_present
              ? constant(dd::Value::TIMESTAMPTZ(dd::timestamp_tz_t(binder.client.formats.now.utc.micros)))
              : binder.native("now", {}),
          type);
    });
  }
  all.native("statement_timestamp clock_timestamp", "", "now");
  all.refuse("current_time");
}

}  // namespace

void add_moment_functions(Functions& all) {
  add_moment_operators(all);
  add_moment_parts(all);
  add_moment_makers(all);
  add_zones(all);
  add_clocks(all);
  all.form("overlaps", 4, bind_overlap);
}

}  // namespace lochan::engine::pg
