#include "base/clock.h"

#include <algorithm>
#include <atomic>
#include <format>
#include <sstream>

namespace lochan {

namespace {

std::atomic<std::int64_t> shift_microseconds = 0;

}  // namespace

Time now() {
  return std::chrono::floor<Time::duration>(std::chrono::system_clock::now()) + Time::duration(shift_microseconds);
}

void follow_clock(Time asked_at, Time told) {
  const Time::duration error = told - std::clamp(told, asked_at, std::max(asked_at, now()));
  if (std::chrono::abs(error) > std::chrono::milliseconds(100)) shift_microseconds += error.count();
}

std::int64_t now_ms() { return std::chrono::floor<std::chrono::milliseconds>(now()).time_since_epoch().count(); }

Deadline deadline_in(Seconds span) {
  return std::chrono::steady_clock::now() + std::chrono::duration_cast<Deadline::duration>(span);
}

std::string to_iso(Time time) { return std::format("{:%FT%T}Z", time); }
std::string iso_now() { return to_iso(now()); }
std::string iso_in(Seconds span) { return to_iso(now() + std::chrono::duration_cast<Time::duration>(span)); }

std::optional<Time> parse_iso(std::string_view text) {
  std::istringstream input{std::string(text)};
  Time time;
  input >> std::chrono::parse(text.ends_with('Z') ? "%FT%TZ" : "%FT%T%Ez", time);
  if (input.fail() || input.peek() != std::istringstream::traits_type::eof()) return std::nullopt;
  return time;
}

}  // namespace lochan
