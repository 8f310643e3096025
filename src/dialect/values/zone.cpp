#include <map>

#include "dialect/errors.h"
#include "dialect/values/moment_text.h"
#include "dialect/values/plain_values.h"

namespace lochan::dialect {
namespace {

const std::chrono::time_zone* rules_named(std::string_view name, std::string& spelled) {
  static const auto names = [] {
    std::map<std::string, std::string_view> all;
    const std::chrono::tzdb& database = std::chrono::get_tzdb();
    for (const auto& zone : database.zones) all[to_lower(zone.name())] = zone.name();
    for (const auto& link : database.links) all[to_lower(link.name())] = link.name();
    return all;
  }();
  const auto found = names.find(to_lower(name));
  if (found == names.end()) return nullptr;
  spelled = found->second;
  return std::chrono::locate_zone(spelled);
}

}  // namespace

Zone Zone::fixed(int seconds_east, std::string abbreviation) {
  Zone zone;
  zone.seconds_east_ = seconds_east;
  zone.name_ = std::format("<{}>{}", offset_text(seconds_east), offset_text(-seconds_east));
  zone.abbreviation_ = std::move(abbreviation);
  return zone;
}

Zone Zone::named(std::string_view name) {
  Zone zone;
  if (to_upper(name) == zone.name_) return zone;
  if (name == "Etc/UTC") {
    zone.name_ = name;
    return zone;
  }
  const std::size_t label = name.starts_with('<') ? name.find('>') + 1 : name.find_first_of("+-0123456789");
  if (const auto west = label < name.size() ? parse_offset(name.substr(label), false) : std::nullopt;
      west && !name.contains('/')) {
    zone =
        fixed(-*west, name.starts_with('<') ? std::string(name.substr(1, label - 2)) : to_upper(name.substr(0, label)));
    zone.name_ = to_upper(name);
    return zone;
  }
  zone.rules_ = rules_named(name, zone.name_);
  if (zone.rules_ == nullptr)
    fail(std::format("time zone {} not recognized", excerpt(name)), "Use a name such as 'Europe/Paris'.");
  return zone;
}

// Only those that have had one meaning in PostgreSQL's default set.
std::optional<Zone> Zone::abbreviated(std::string_view text) {
  static const std::map<std::string, int> minutes_east{
      {"UTC", 0},    {"UT", 0},      {"UCT", 0},     {"GMT", 0},    {"Z", 0},      {"ZULU", 0},   {"WET", 0},
      {"BST", 60},   {"CET", 60},    {"MET", 60},    {"CEST", 120}, {"MEST", 120}, {"EET", 120},  {"EEST", 180},
      {"SAST", 120}, {"JST", 540},   {"KST", 540},   {"HKT", 480},  {"AWST", 480}, {"ACST", 570}, {"AEST", 600},
      {"AEDT", 660}, {"NZST", 720},  {"NZDT", 780},  {"NST", -210}, {"NDT", -150}, {"AST", -240}, {"ADT", -180},
      {"EST", -300}, {"EDT", -240},  {"CST", -360},  {"CDT", -300}, {"MST", -420}, {"MDT", -360}, {"PST", -480},
      {"PDT", -420}, {"AKST", -540}, {"AKDT", -480}, {"HST", -600}};
  const auto found = minutes_east.find(to_upper(text));
  return found == minutes_east.end() ? std::nullopt : std::optional(fixed(found->second * 60, found->first));
}

Zone Zone::parse(std::string_view text) {
  auto zone = abbreviated(text);
  return zone ? std::move(*zone) : named(text);
}

// The library works a period out from the zone's rules each time, which takes microseconds.
const std::chrono::sys_info& Zone::period_at(std::int64_t micros) const {
  constexpr std::int64_t cycle = 146'097LL * 86'400, year_2400 = 13'569'465'600, year_1600 = -11'676'096'000;
  const std::int64_t seconds = floor_divide(micros, second_micros);
  const std::chrono::sys_seconds time{std::chrono::seconds(
      seconds > year_2400 ? year_2400 + ((seconds - year_2400) % cycle) : std::max(seconds, year_1600))};
  thread_local std::map<const std::chrono::time_zone*, std::map<std::chrono::sys_seconds, std::chrono::sys_info>> known;
  auto& periods = known[rules_];
  if (const auto found = periods.upper_bound(time); found != periods.end() && found->second.begin <= time)
    return found->second;
  std::chrono::sys_info period = rules_->get_info(time);
  return periods[period.end] = period;
}

int Zone::seconds_east_at(Instant instant) const {
  return is_fixed() ? seconds_east_ : static_cast<int>(period_at(instant.utc.micros).offset.count());
}

std::string Zone::abbreviation_at(Instant instant) const {
  return is_fixed() ? abbreviation_ : period_at(instant.utc.micros).abbrev;
}

Timestamp Zone::local(Instant instant) const {
  if (!instant.utc.is_finite()) return instant.utc;
  return checked_timestamp(static_cast<__int128>(instant.utc.micros) + (seconds_east_at(instant) * second_micros));
}

// A time that the clocks skipped has the offset from before, and one that they showed twice has that from after.
Instant Zone::instant(Timestamp local) const {
  if (!local.is_finite()) return {local};
  const auto by_offset_at = [&](std::int64_t micros) {
    return local.micros - (seconds_east_at({micros}) * second_micros);
  };
  const std::int64_t later = by_offset_at(local.micros + day_micros);
  return {checked_timestamp(by_offset_at(later) == later ? later : by_offset_at(local.micros - day_micros))};
}

}  // namespace lochan::dialect
