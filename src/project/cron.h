#pragma once

#include <bitset>
#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace lochan::project {

// Five fields in a time zone. docs/jobs.md says what happens when the clocks change.
class Schedule {
 public:
  // Throws `invalid`, naming the cause, also for a schedule that would never fire.
  Schedule(std::string_view cron, const std::string& timezone);

  [[nodiscard]] Time next_after(Time time) const;
  [[nodiscard]] std::string local_text(Time time) const;  // ISO 8601, with the zone's offset.

 private:
  using Values = std::bitset<60>;
  using LocalMinute = std::chrono::local_time<std::chrono::minutes>;

  [[nodiscard]] bool fires_on(std::chrono::local_days day) const;
  [[nodiscard]] LocalMinute first_from(LocalMinute start) const;

  Values minutes_;
  Values hours_;
  Values days_;
  Values months_;
  Values weekdays_;
  bool is_either_day_enough_ = false;
  bool follows_real_time_ = false;
  const std::chrono::time_zone* zone_ = nullptr;
};

}  // namespace lochan::project
