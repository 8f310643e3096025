#include "dialect/errors.h"
#include "dialect/values/moment_text.h"

namespace lochan::dialect {
namespace {

void append_two(std::string& out, char before, std::int64_t number) {
  out.append({before, static_cast<char>('0' + (number / 10)), static_cast<char>('0' + (number % 10))});
}

void append_fraction(std::string& out, std::int64_t micros) {
  if (micros == 0) return;
  out += std::to_string(second_micros + micros).replace(0, 1, ".");
  while (out.ends_with('0')) out.pop_back();
}

void append_clock(std::string& out, std::uint64_t micros) {
  if (micros < 10 * hour_micros) out += '0';
  out += std::to_string(micros / hour_micros);
  const auto rest = static_cast<std::int64_t>(micros % hour_micros);
  append_two(out, ':', rest / minute_micros);
  append_two(out, ':', rest % minute_micros / second_micros);
  append_fraction(out, rest % second_micros);
}

// Returns what must follow at the very end.
const char* append_day(std::string& out, Date date) {
  const Civil day = Civil::of(date);
  const std::string year = std::to_string(day.year > 0 ? day.year : 1 - day.year);
  out.append(4 - std::min<std::size_t>(year.size(), 4), '0').append(year);
  append_two(out, '-', day.month);
  append_two(out, '-', day.day);
  return day.year > 0 ? "" : " BC";
}

std::string moment_text(Timestamp moment, bool is_for_json, std::string_view offset) {
  if (!moment.is_finite()) return date_text(date_of(moment));
  std::string out;
  out.reserve(32);
  const char* era = append_day(out, date_of(moment));
  out += is_for_json ? 'T' : ' ';
  append_clock(out, time_of(moment).micros);
  out.append(offset).append(era);
  return out;
}

std::string iso_interval_text(Interval span) {
  const auto part = [](std::int64_t count, char unit) { return count == 0 ? "" : std::to_string(count) + unit; };
  std::string out = 'P' + part(span.months / 12, 'Y') + part(span.months % 12, 'M') + part(span.days, 'D');
  if (span.micros == 0) return out.size() == 1 ? "PT0S" : out;
  out += 'T' + part(span.micros / hour_micros, 'H') + part(span.micros % hour_micros / minute_micros, 'M');
  return span.micros % minute_micros == 0 ? out : out + Numeric{span.micros % minute_micros, 6}.trimmed().text() + 'S';
}

}  // namespace

std::string date_text(Date date) {
  if (!date.is_finite()) return date.days > 0 ? "infinity" : "-infinity";
  std::string out;
  out += append_day(out, date);
  return out;
}

std::string time_text(TimeOfDay time) {
  std::string out;
  append_clock(out, time.micros);
  return out;
}

std::string timestamp_text(Timestamp moment, bool is_for_json) { return moment_text(moment, is_for_json, ""); }

std::string instant_text(const Zone& zone, Instant instant, bool is_for_json) {
  return moment_text(zone.local(instant), is_for_json, offset_text(zone.seconds_east_at(instant), is_for_json));
}

std::string offset_text(int seconds_east, bool always_has_minutes) {
  const int size = std::abs(seconds_east);
  std::string out;
  append_two(out, seconds_east < 0 ? '-' : '+', size / 3600);
  if (size % 3600 != 0 || always_has_minutes) append_two(out, ':', size / 60 % 60);
  if (size % 60 != 0) append_two(out, ':', size % 60);
  return out;
}

// A part has a plus sign only if the one before it was negative.
std::string interval_text(Interval span, bool is_iso) {
  if (is_iso) return iso_interval_text(span);
  std::string out;
  const char* plus = "";
  for (const auto& [count, unit] :
       {std::pair(span.months / 12, "year"), {span.months % 12, "mon"}, {span.days, "day"}}) {
    if (count == 0) continue;
    out += std::format("{}{} {}{} ", count > 0 ? plus : "", count, unit, count == 1 ? "" : "s");
    plus = count < 0 ? "+" : "";
  }
  if (span.micros == 0 && !out.empty()) return std::string(trim(out));
  out += span.micros < 0 ? "-" : plus;
  append_clock(out, span.micros < 0 ? -static_cast<std::uint64_t>(span.micros) : span.micros);
  return out;
}

}  // namespace lochan::dialect
