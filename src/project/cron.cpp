#include "project/cron.h"

#include <algorithm>
#include <format>
#include <map>
#include <sstream>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace lochan::project {
namespace {

namespace chrono = std::chrono;

struct CronField {
  std::string_view name;
  std::int64_t least;
  std::int64_t most;
  std::string_view words;  // Three letters for each value from `least` on.
};

constexpr CronField minute_field{.name = "minute", .least = 0, .most = 59};
constexpr CronField hour_field{.name = "hour", .least = 0, .most = 23};
constexpr CronField day_field{.name = "day of the month", .least = 1, .most = 31};
constexpr CronField month_field{
    .name = "month", .least = 1, .most = 12, .words = "janfebmaraprmayjunjulaugsepoctnovdec"};
constexpr CronField weekday_field{.name = "day of the week", .least = 0, .most = 7, .words = "sunmontuewedthufrisat"};

// Dates and weekdays repeat within this many years, across a century that has no leap day too.
constexpr chrono::days calendar_cycle{41 * 366};

Error bad_cron_part(const CronField& field, std::string_view part) {
  return {ErrorKind::invalid, std::format("{} is not a {} in cron.", excerpt(part), field.name),
          std::format("Use *, numbers from {} to {}, rising ranges, lists and steps, as in 1-5,7 or */2.", field.least,
                      field.most)};
}

std::optional<std::int64_t> cron_value(const CronField& field, std::string_view text) {
  const auto at = text.size() == 3 ? field.words.find(text) : std::string_view::npos;
  if (at != std::string_view::npos && at % 3 == 0) return field.least + static_cast<std::int64_t>(at / 3);
  const auto number = text.starts_with('-') ? std::nullopt : parse_integer(text);
  return number >= field.least && number <= field.most ? number : std::nullopt;
}

std::bitset<60> cron_values(const CronField& field, std::string_view text) {
  std::bitset<60> values;
  for (const std::string& part : split(text, ',')) {
    const auto slash = part.find('/');
    const bool has_step = slash != std::string::npos;
    const std::string range = part.substr(0, slash);
    const auto dash = range.find('-');
    const auto step = has_step ? parse_integer(part.substr(slash + 1)) : 1;
    const auto first = range == "*" ? field.least : cron_value(field, range.substr(0, dash));
    auto last = range == "*" || has_step ? field.most : first;
    if (dash != std::string::npos) last = cron_value(field, range.substr(dash + 1));
    // Sunday ends the week as well as starting it.
    if (field.name == weekday_field.name && last == 0 && first > 0) last = 7;
    if (!first || !last || !step || *last < *first || *step < 1 || *step > field.most + 1)
      throw bad_cron_part(field, part);
    for (std::int64_t value = *first; value <= *last; value += *step) values.set(value);
  }
  if (values.none()) throw bad_cron_part(field, text);
  return values;
}

std::vector<std::string> cron_fields(std::string_view cron) {
  static const std::map<std::string, std::string> shorthands{{"@hourly", "0 * * * *"},
                                                             {"@daily", "0 0 * * *"},
                                                             {"@weekly", "0 0 * * 0"},
                                                             {"@monthly", "0 0 1 * *"},
                                                             {"@yearly", "0 0 1 1 *"}};
  const std::string text = to_lower(trim(cron));
  std::istringstream input(shorthands.contains(text) ? shorthands.at(text) : text);
  std::vector<std::string> fields;
  for (std::string word; input >> word;) fields.push_back(word);
  if (fields.size() == 5) return fields;
  throw Error(ErrorKind::invalid, std::format("{} does not have the five fields of cron.", excerpt(cron)),
              "Give minute, hour, day of the month, month and day of the week, or @hourly, @daily, @weekly, @monthly "
              "or @yearly.");
}

}  // namespace

Schedule::Schedule(std::string_view cron, const std::string& timezone) {
  const std::vector<std::string> fields = cron_fields(cron);
  minutes_ = cron_values(minute_field, fields[0]);
  hours_ = cron_values(hour_field, fields[1]);
  days_ = cron_values(day_field, fields[2]);
  months_ = cron_values(month_field, fields[3]);
  weekdays_ = cron_values(weekday_field, fields[4]);
  if (weekdays_.test(7)) weekdays_.set(0);
  follows_real_time_ = fields[1].starts_with('*');
  const bool is_any_day = fields[2].starts_with('*');
  const bool is_any_weekday = fields[4].starts_with('*');
  is_either_day_enough_ = !is_any_day && !is_any_weekday;
  if (is_any_day != is_any_weekday) (is_any_day ? days_ : weekdays_).set();

  const chrono::local_days start{chrono::year(2000) / 1 / 1};
  for (chrono::local_days day = start; !fires_on(day); day += chrono::days(1)) {
    if (day - start > calendar_cycle)
      throw Error(ErrorKind::invalid, std::format("{} names a date that never comes.", excerpt(cron)));
  }
  try {
    zone_ = chrono::locate_zone(timezone);
  } catch (const std::runtime_error&) {
    throw Error(ErrorKind::invalid, std::format("{} is not a time zone.", excerpt(timezone)),
                "Give its IANA name with the usual capitals, such as Europe/Berlin or UTC.");
  }
}

bool Schedule::fires_on(chrono::local_days day) const {
  const chrono::year_month_day date(day);
  const bool is_day = days_.test(static_cast<unsigned>(date.day()));
  const bool is_weekday = weekdays_.test(chrono::weekday(day).c_encoding());
  return months_.test(static_cast<unsigned>(date.month())) &&
         (is_either_day_enough_ ? is_day || is_weekday : is_day && is_weekday);
}

Schedule::LocalMinute Schedule::first_from(LocalMinute start) const {
  for (LocalMinute time = start;;) {
    const auto day = chrono::floor<chrono::days>(time);
    const auto minute_of_day = (time - day).count();
    if (!fires_on(day)) {
      time = day + chrono::days(1);
    } else if (!hours_.test(minute_of_day / 60)) {
      time = chrono::floor<chrono::hours>(time) + chrono::hours(1);
    } else if (!minutes_.test(minute_of_day % 60)) {
      ++time;
    } else {
      return time;
    }
  }
}

Time Schedule::next_after(Time time) const {
  if (!follows_real_time_) {
    // A skipped time turns into the moment of the change, and a repeated one into its first occurrence.
    for (LocalMinute wall = chrono::floor<chrono::minutes>(zone_->to_local(time));;) {
      wall = first_from(wall + chrono::minutes(1));
      if (const Time real = zone_->to_sys(wall, chrono::choose::earliest); real > time) return real;
    }
  }
  // Through one stretch of a constant offset after another.
  for (chrono::sys_seconds from = chrono::floor<chrono::seconds>(time) + chrono::seconds(1);;) {
    const chrono::sys_info stretch = zone_->get_info(from);
    const LocalMinute wall =
        first_from(LocalMinute(chrono::ceil<chrono::minutes>(from.time_since_epoch() + stretch.offset)));
    const chrono::sys_seconds real(wall.time_since_epoch() - stretch.offset);
    if (real < stretch.end) return real;
    from = stretch.end;
  }
}

std::string Schedule::local_text(Time time) const {
  return std::format("{:%FT%T%Ez}", chrono::zoned_time(zone_, chrono::floor<chrono::seconds>(time)));
}

}  // namespace lochan::project
