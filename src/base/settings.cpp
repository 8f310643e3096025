#include "base/settings.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <format>
#include <fstream>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "base/variables.h"

namespace lochan {
namespace {

template <typename Parse>
auto read_setting(std::string_view name, std::string_view expected, const Parse& parse) -> decltype(parse("")) {
  const auto text = setting(name);
  if (!text) return std::nullopt;
  if (auto value = parse(trim(*text))) return value;
  throw Error(ErrorKind::config, std::format("LOCHAN_{} is {}, but must be {}.", name, excerpt(*text), expected));
}

std::optional<std::int64_t> count_setting(std::string_view name, std::int64_t least, std::int64_t most) {
  return read_setting(name, std::format("a whole number from {} to {}", least, most), [&](std::string_view text) {
    const auto count = parse_integer(text);
    return count >= least && count <= most ? count : std::nullopt;
  });
}

int small_setting(std::string_view name, int least, int most, int fallback) {
  return static_cast<int>(count_setting(name, least, most).value_or(fallback));
}

std::optional<std::int64_t> size_setting(std::string_view name) {
  return read_setting(name, "a size such as 500MB or 4GiB", parse_bytes);
}

Seconds time_setting(std::string_view name, Seconds fallback) {
  const auto seconds = read_setting(name, "a number of seconds above 0, up to a year", [](std::string_view text) {
    const auto number = parse_real(text);
    return number > 0 && number <= 366 * 86'400 ? number : std::nullopt;
  });
  return seconds ? Seconds(*seconds) : fallback;
}

std::string choice_setting(std::string_view name, const std::vector<std::string>& choices) {
  const auto chosen = read_setting(name, "one of " + join(choices, ", "), [&](std::string_view text) {
    return std::ranges::contains(choices, to_lower(text)) ? std::optional(to_lower(text)) : std::nullopt;
  });
  return chosen.value_or(choices.front());
}

void read_care(Settings& s) {
  s.undo_days = small_setting("TABLES__UNDO_DAYS", 0, 365, s.undo_days);
  s.expiry_warning_days = small_setting("TABLES__EXPIRY_WARNING_DAYS", 0, 3650, s.expiry_warning_days);
  s.expiries_per_sweep_max = small_setting("TABLES__MAX_EXPIRIES_PER_SWEEP", 1, 10'000, s.expiries_per_sweep_max);
  s.sweep_interval = time_setting("CARE__SWEEP_SECONDS", s.sweep_interval);
  s.maintenance_timeout = time_setting("RUN__MAINTENANCE_TIMEOUT", s.maintenance_timeout);
  s.ingest_timeout = time_setting("INGEST__TIMEOUT_SECONDS", s.ingest_timeout);
  s.care_delay = time_setting("CARE__DELAY_SECONDS", s.care_delay.value_or(Seconds()));
  if (choice_setting("CARE__ENABLED", {"true", "false"}) == "false") s.care_delay.reset();
  s.storage_cache_bytes = size_setting("STORAGE__CACHE_BYTES").value_or(s.storage_cache_bytes);
}

void read_governance(Settings& s) {
  constexpr int many = 1'000'000;
  s.reads_keep_days = small_setting("TABLE_READS__KEEP_DAYS", 1, 3650, s.reads_keep_days);
  s.reads_default_days = small_setting("TABLE_READS__DEFAULT_DAYS", 1, s.reads_keep_days,
                                       std::min(s.reads_default_days, s.reads_keep_days));
  s.task_token_seconds_max =
      count_setting("TASK_TOKENS__MAX_TTL_SECONDS", 1, 1 << 30).value_or(s.task_token_seconds_max);
  s.failed_sign_ins_per_minute = small_setting("AUTH__FAILURES_PER_MINUTE", 1, many, s.failed_sign_ins_per_minute);
  s.audited_failures_per_minute =
      small_setting("AUTH_AUDIT__PER_IP_PER_MINUTE", 1, many, s.audited_failures_per_minute);
  s.audited_denials_per_minute =
      small_setting("DENIAL_AUDIT__PER_PRINCIPAL_PER_MINUTE", 1, many, s.audited_denials_per_minute);
  if (const auto minutes = count_setting("AUDIT__SIGN_IN_WINDOW_MINUTES", 0, 1440))
    s.sign_in_audit_window = std::chrono::minutes(*minutes);
  if (const auto minutes = count_setting("VIEW_AUDIT__WINDOW_MINUTES", 1, 1440))
    s.view_audit_window = std::chrono::minutes(*minutes);
  if (choice_setting("VIEW_AUDIT__ENABLED", {"true", "false"}) == "false") s.view_audit_window.reset();
  s.audited_query_text = choice_setting("AUDIT__QUERY_TEXT", {"full", "hash", "off"});
}

std::vector<std::filesystem::path> repository_roots() {
  using Paths = std::vector<std::filesystem::path>;
  const auto roots = read_setting("REPO_ROOTS", R"(a JSON list such as ["/srv/git"])", [](std::string_view text) {
    const Json list = Json::parse(text, nullptr, false);
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string)) return std::optional<Paths>();
    return std::optional(list.get<Paths>());
  });
  return roots ? *roots : Paths{home_folder()};
}

// A container's limit counts, where there is one.
std::int64_t machine_memory_bytes() {
  const std::int64_t physical = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  std::int64_t limit = 0;
  return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(limit, physical) : physical;
}

int usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

std::optional<std::int64_t> parse_bytes(std::string_view text) {
  const auto unit_start = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_real(text.substr(0, unit_start));
  const std::string unit = to_lower(trim(text.substr(unit_start)));
  double scale = 1;
  if (!unit.empty() && unit != "b") {
    const auto power = std::string_view("kmgt").find(unit.front());
    const std::string rest = unit.substr(1);
    if (power == std::string_view::npos || (!rest.empty() && rest != "b" && rest != "ib")) return std::nullopt;
    scale = std::pow(rest == "ib" ? 1024 : 1000, power + 1);
  }
  if (!number || *number * scale < 1 || *number * scale > 1e18) return std::nullopt;
  return static_cast<std::int64_t>(*number * scale);
}

Settings Settings::from_variables() {
  Settings s;
  s.repository_roots = lochan::repository_roots();
  s.worker_slots = small_setting("WORKER__SLOTS", 1, 256, s.worker_slots);
  s.query_threads = small_setting("QUERY_LIMITS__THREADS", 1, 1024, usable_cores());
  // All slots together stay within the machine, with room for the page cache.
  s.query_memory_bytes =
      size_setting("QUERY_LIMITS__MEMORY_LIMIT").value_or(machine_memory_bytes() * 3 / 4 / s.worker_slots);
  s.query_spill_bytes = size_setting("QUERY_LIMITS__MAX_TEMP_DIRECTORY_SIZE").value_or(100'000'000'000);
  s.query_timeout = time_setting("QUERY_LIMITS__TIMEOUT_SECONDS", s.query_timeout);
  s.kill_grace = time_setting("QUERY_LIMITS__KILL_GRACE_SECONDS", s.kill_grace);
  s.statement_bytes_max =
      count_setting("QUERY_LIMITS__MAX_STATEMENT_CHARS", 1, 1 << 30).value_or(s.statement_bytes_max);
  s.result_rows_max = count_setting("QUERY_LIMITS__MAX_RESULT_ROWS", 1, 1LL << 60);
  s.result_bytes_max = size_setting("QUERY_LIMITS__MAX_RESULT_BYTES");
  s.upload_bytes_max = size_setting("APPEND__MAX_BYTES");
  s.json_body_bytes_max = size_setting("REQUEST_BODY__MAX_BYTES").value_or(s.json_body_bytes_max);
  s.lease = time_setting("RUN__LEASE_SECONDS", s.lease);
  s.renew = time_setting("RUN__RENEW_SECONDS", std::min(s.renew, s.lease / 3));
  if (s.renew >= s.lease) {
    throw Error(ErrorKind::config, "LOCHAN_RUN__RENEW_SECONDS must be less than LOCHAN_RUN__LEASE_SECONDS.");
  }
  s.retries_max = small_setting("RUN__MAX_RETRIES", 0, 10'000, s.retries_max);
  read_care(s);
  read_governance(s);
  return s;
}

}  // namespace lochan
