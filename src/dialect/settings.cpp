#include "dialect/settings.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "dialect/errors.h"

namespace lochan::dialect {
namespace {

std::string_view setting_of(const model::PostgresClient& client, const char* name) {
  const auto found = client.settings.find(name);
  return found == client.settings.end() ? std::string_view() : found->second;
}

// Here a bare number has the usual sign, and counts hours.
std::string zone_name(const std::string& value) {
  const auto hours = parse_real(value.substr(value.starts_with('+') ? 1 : 0));
  if (hours && std::abs(*hours) < 24) return Zone::fixed(static_cast<int>(*hours * 3600)).name();
  if (!to_lower(value).starts_with("interval")) return Zone::named(value).name();
  const std::size_t start = value.find_first_of("+-0123456789");
  const std::string span =
      start == std::string::npos ? value : value.substr(start, value.find_first_of("'hH", start) - start);
  const auto seconds = parse_offset(trim(span), false);
  return (seconds ? Zone::fixed(*seconds) : Zone::named(value)).name();
}

std::string date_style(const std::string& value, std::string style) {
  static const std::map<std::string, std::string, std::less<>> orders{
      {"mdy", "MDY"},      {"us", "MDY"},   {"noneuropean", "MDY"}, {"dmy", "DMY"},
      {"european", "DMY"}, {"euro", "DMY"}, {"ymd", "YMD"}};
  for (const std::string& word : split(to_lower(value), ',')) {
    if (const auto order = orders.find(trim(word)); order != orders.end()) {
      style = "ISO, " + order->second;
    } else if (trim(word) != "iso") {
      refuse(std::format("The DateStyle {}", excerpt(value)),
             "Dates are written as ISO. Use to_char for another form.");
    }
  }
  return style;
}

}  // namespace

Formats formats_of(const model::PostgresClient& client) {
  const std::string_view zone = setting_of(client, "timezone");
  const std::string_view style = setting_of(client, "datestyle");
  return {.zone = zone.empty() ? Zone() : Zone::named(zone),
          .date_order = style.ends_with("DMY")   ? DateOrder::day_first
                        : style.ends_with("YMD") ? DateOrder::year_first
                                                 : DateOrder::month_first,
          .has_iso_intervals = setting_of(client, "intervalstyle") == "iso_8601",
          .extra_float_digits = static_cast<int>(parse_integer(setting_of(client, "extra_float_digits")).value_or(1)),
          .now = {{client.transaction_start.time_since_epoch().count()}}};
}

bool speaks_postgres(const model::PostgresClient& client) { return setting_of(client, dialect_setting) != "duckdb"; }

std::string checked_setting(const std::string& name, const std::string& value, const std::string& earlier) {
  // The values that we can follow. The first is shown for any of its group.
  static const std::map<std::string, std::vector<std::string>> choices{
      {dialect_setting, {"postgres postgresql", "duckdb"}},
      {"intervalstyle", {"postgres", "iso_8601"}},
      {"client_encoding", {"UTF8 utf-8 'utf-8' unicode sql_ascii"}},
      {"standard_conforming_strings", {"on true 1"}},
      {"bytea_output", {"hex"}},
      {"array_nulls", {"on true 1"}},
      {"transform_null_equals", {"off false 0"}},
      {"transaction_read_only", {"on true 1 yes", "off false 0 no"}},
      {"default_transaction_read_only", {"on true 1 yes", "off false 0 no"}}};
  if (name == "role" || name == "session_authorization")
    refuse("Changing a connection's role", "Connect as the other principal.");
  // All reads of a transaction see one moment, so the weaker levels are as strong as this one.
  if (name.ends_with("transaction_isolation"))
    return to_lower(value) == "serializable" ? "serializable" : "repeatable read";
  if (name == "timezone") return zone_name(value);
  if (name == "datestyle") return date_style(value, earlier);
  if (name == "extra_float_digits" && (parse_integer(value) < -15 || parse_integer(value) > 3))
    fail("extra_float_digits is from -15 to 3.");
  if (!choices.contains(name)) return value;
  std::vector<std::string> shown;
  for (const std::string& group : choices.at(name)) {
    shown.push_back(group.substr(0, group.find(' ')));
    if (std::ranges::contains(split(to_lower(group), ' '), to_lower(value))) return shown.back();
  }
  refuse(std::format("The value {} for {}", excerpt(value), name), std::format("Use {}.", join(shown, " or ")));
}

}  // namespace lochan::dialect
