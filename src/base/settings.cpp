#include "base/settings.h"

#include <algorithm>
#include <cmath>
#include <format>

#include "base/error.h"
#include "base/json.h"
#include "base/machine.h"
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

bool flag_setting(std::string_view name, bool fallback) {
  return setting(name) ? choice_setting(name, {"true", "false"}) == "true" : fallback;
}

void read_care(Settings& s) {
  s.undo_days = small_setting("TABLES__UNDO_DAYS", 0, 365, s.undo_days);
  s.expiry_warning_days = small_setting("TABLES__EXPIRY_WARNING_DAYS", 0, 3650, s.expiry_warning_days);
  s.expiries_per_sweep_max = small_setting("TABLES__MAX_EXPIRIES_PER_SWEEP", 1, 10'000, s.expiries_per_sweep_max);
  if (setting("RUN__SWEEP_INTERVAL") == "0") {
    s.sweep_interval.reset();
  } else {
    s.sweep_interval = time_setting("CARE__SWEEP_SECONDS", time_setting("RUN__SWEEP_INTERVAL", Seconds(3600)));
  }
  s.maintenance_timeout = time_setting("RUN__MAINTENANCE_TIMEOUT", s.maintenance_timeout);
  s.ingest_timeout = time_setting("INGEST__TIMEOUT_SECONDS", s.ingest_timeout);
  s.maintenance_delay = time_setting("CARE__DELAY_SECONDS", s.maintenance_delay.value_or(Seconds()));
  if (!flag_setting("CARE__ENABLED", true)) s.maintenance_delay.reset();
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
  if (!flag_setting("VIEW_AUDIT__ENABLED", true)) s.view_audit_window.reset();
  // AWS gives none for less than 15 minutes.
  s.vended_credentials_life = Seconds(small_setting("STORAGE__CREDENTIAL_TTL_SECONDS", 900, 43'200, 900));
  s.audited_query_text = choice_setting("AUDIT__QUERY_TEXT", {"full", "hash", "off"});
}

std::vector<std::filesystem::path> repository_roots(bool is_service) {
  using Paths = std::vector<std::filesystem::path>;
  const auto roots = read_setting("REPO_ROOTS", R"(a JSON list such as ["/srv/git"])", [](std::string_view text) {
    const Json list = Json::parse(text, nullptr, false);
    if (!list.is_array() || !std::ranges::all_of(list, &Json::is_string)) return std::optional<Paths>();
    return std::optional(list.get<Paths>());
  });
  if (roots) return *roots;
  return is_service ? Paths() : Paths{home_folder()};
}

// A JSON list, or words between commas.
std::vector<std::string> words_in(std::string text) {
  std::vector<std::string> words;
  std::erase_if(text, [](char c) { return std::string_view("[]\" ").contains(c); });
  for (std::string& word : split(text, ',')) {
    if (!word.empty()) words.push_back(std::move(word));
  }
  return words;
}

std::vector<std::string> hosts_setting(std::string_view name) { return words_in(to_lower(setting(name).value_or(""))); }

// Whoever can change an issuer's answers on their way can sign in as anyone.
void check_issuer(std::string_view name, const std::string& url) {
  const std::string origin = url.substr(0, url.find_first_of(":/", std::string_view("http://").size()));
  if (url.starts_with("https://") ||
      (!url.contains('@') && (origin == "http://127.0.0.1" || origin == "http://localhost")))
    return;
  throw Error(ErrorKind::config,
              std::format("LOCHAN_{} has {}, but an issuer must be an https URL.", name, excerpt(url)));
}

void read_sign_in(Settings& s) {
  s.public_url = read_setting("UI__PUBLIC_URL", "a URL such as https://lochan.example", [](std::string_view text) {
                   const std::string url(text.substr(0, text.find_last_not_of('/') + 1));
                   return url.starts_with("https://") || url.starts_with("http://") ? std::optional(url) : std::nullopt;
                 }).value_or("");
  SignInSettings& people = s.sign_in;
  people.issuer = setting("OIDC__ISSUER").value_or("");
  people.client_id = setting("OIDC__CLIENT_ID").value_or("");
  people.client_secret = setting("OIDC__CLIENT_SECRET").value_or("");
  people.display_name = setting("OIDC__DISPLAY_NAME").value_or("");
  people.scopes = setting("OIDC__SCOPES").value_or("");
  people.name_claim = setting("OIDC__NAME_CLAIM").value_or(people.name_claim);
  people.groups_claim = setting("OIDC__GROUPS_CLAIM").value_or(people.groups_claim);
  people.ca_bundle = setting("OIDC__CA_BUNDLE").value_or("");
  people.token_life = time_setting("OIDC__TOKEN_TTL_SECONDS", people.token_life);
  if (people.issuer.empty()) return;
  check_issuer("OIDC__ISSUER", people.issuer);
  if (people.client_id.empty() || s.public_url.empty())
    throw Error(ErrorKind::config, "LOCHAN_OIDC__ISSUER needs LOCHAN_OIDC__CLIENT_ID and LOCHAN_UI__PUBLIC_URL.");
}

void read_ci(Settings& s) {
  CiSettings& ci = s.ci;
  for (const std::string& name : words_in(setting("CI_OIDC__ISSUERS").value_or("")))
    check_issuer("CI_OIDC__ISSUERS", ci.issuers.emplace_back(ci_issuer_url(name)));
  ci.audience = setting("CI_OIDC__AUDIENCE").value_or(s.public_url);
  ci.ca_bundle = setting("CI_OIDC__CA_BUNDLE").value_or("");
  ci.id_token_age_max = Seconds(small_setting("CI_OIDC__MAX_TOKEN_AGE_SECONDS", 1, 3600, 600));
  ci.token_life = Seconds(small_setting("CI_OIDC__TOKEN_TTL_SECONDS", 1, 21'600, 3600));
  if (!ci.issuers.empty() && ci.audience.empty())
    throw Error(ErrorKind::config,
                "LOCHAN_CI_OIDC__ISSUERS needs LOCHAN_CI_OIDC__AUDIENCE, such as the instance's URL.");
}

void read_worker(Settings& s) {
  s.worker_slots = small_setting("WORKER__SLOTS", 1, 256, s.worker_slots);
  s.worker_takes = choice_setting("WORKER__TAKES", {"all", "interactive", "pipeline"});
  s.kept_slots = small_setting("WORKER__KEPT_SLOTS", 0, s.worker_slots - 1, std::min(1, s.worker_slots - 1));
  if (s.worker_takes != "all") s.kept_slots = 0;
  std::int64_t memory = machine_memory_bytes() / 10 * 9;
  if (to_lower(setting("WORKER__MEMORY_LIMIT").value_or("")) != "off") {
    memory = read_setting("WORKER__MEMORY_LIMIT", "off, or a size of at least 512MB", [](std::string_view text) {
               // As for a container, "4GB" counts in powers of 1,024.
               std::string size = to_lower(text);
               if (size.ends_with("mb") || size.ends_with("gb") || size.ends_with("tb")) size.pop_back();
               if (size.ends_with('m') || size.ends_with('g') || size.ends_with('t')) size += "ib";
               const auto bytes = parse_bytes(size);
               return bytes >= 512 << 20 ? bytes : std::nullopt;
             }).value_or(memory);
    s.worker_memory_bytes = memory;
  }
  // All slots together stay within that, with room for what the engine does not count.
  s.query_memory_bytes = size_setting("QUERY_LIMITS__MEMORY_LIMIT").value_or(memory * 5 / 6 / s.worker_slots);
  if (to_lower(setting("QUERY_LIMITS__RUNNING_PER_PRINCIPAL").value_or("auto")) != "auto")
    s.running_per_principal = count_setting("QUERY_LIMITS__RUNNING_PER_PRINCIPAL", 1, 1'000'000);
  s.drain_grace = time_setting("RUN__DRAIN_GRACE_SECONDS", s.drain_grace);
  s.scheduler_interval = time_setting("RUN__SCHEDULER_INTERVAL_SECONDS", s.scheduler_interval);
}

void read_programs(Settings& s) {
  TaskLimits& tasks = s.tasks;
  tasks.memory_bytes = size_setting("RUN__TASK_MEMORY_LIMIT").value_or(machine_memory_bytes() / 2);
  tasks.kill_grace = time_setting("RUN__KILL_GRACE", tasks.kill_grace);
  tasks.sandbox = choice_setting("RUN__SANDBOX", {"auto", "required", "off"});
  if (const auto folder = setting("RUN__VENV_DIR")) tasks.environments_folder = std::filesystem::absolute(*folder);
  tasks.environments_max = small_setting("RUN__VENV_KEEP", 1, 10'000, tasks.environments_max);
  tasks.environments_bytes_max = size_setting("RUN__VENV_MAX_BYTES").value_or(tasks.environments_bytes_max);
  tasks.environment_build_timeout = time_setting("RUN__VENV_BUILD_TIMEOUT", tasks.environment_build_timeout);
  tasks.spark_submit = setting("RUN__SPARK_SUBMIT").value_or(tasks.spark_submit);

  ArtifactLimits& artifacts = s.artifacts;
  artifacts.file_bytes_max = size_setting("ARTIFACTS__MAX_FILE_BYTES").value_or(artifacts.file_bytes_max);
  artifacts.bytes_max = size_setting("ARTIFACTS__MAX_BYTES").value_or(artifacts.bytes_max);
  artifacts.files_max = count_setting("ARTIFACTS__MAX_FILES", 1, 100'000).value_or(artifacts.files_max);
  artifacts.upload_life = time_setting("ARTIFACTS__UPLOAD_TTL_SECONDS", artifacts.upload_life);
}

void read_history(Settings& s) {
  constexpr int days_max = 36'500;
  s.result_life = time_setting("HISTORY__RESULT_SECONDS", s.result_life);
  s.all_results_bytes_max = size_setting("HISTORY__MAX_RESULTS_BYTES").value_or(s.all_results_bytes_max);
  s.query_history_days = small_setting("HISTORY__QUERY_DAYS", 1, days_max, s.query_history_days);
  s.query_history_max = count_setting("HISTORY__MAX_QUERIES", 1, 1LL << 40).value_or(s.query_history_max);
  s.run_history_days = small_setting("HISTORY__RUN_DAYS", 1, days_max, s.run_history_days);
  s.run_history_max = count_setting("HISTORY__MAX_RUNS", 1, 1LL << 40).value_or(s.run_history_max);
  s.audit_history_days = count_setting("HISTORY__AUDIT_DAYS", 1, days_max);
}

void read_outward(Settings& s) {
  s.sends_notifications = flag_setting("WORKER__NOTIFICATIONS", true);
  s.webhook_hosts = hosts_setting("WEBHOOK__ALLOW_HOSTS");
  s.webhook_proxy = setting("WEBHOOK__PROXY").value_or("");
  s.webhook_ca_bundle = setting("WEBHOOK__CA_BUNDLE").value_or("");
  s.git_proxy = setting("GIT__HTTPS_PROXY").value_or("");
  s.git_direct_hosts = hosts_setting("GIT__NO_PROXY");
  s.git_ca_bundle = setting("GIT__CA_BUNDLE").value_or("");
}

void read_logging(Settings& s, bool is_service) {
  s.logs_json = setting("LOG__FORMAT") ? choice_setting("LOG__FORMAT", {"json", "text"}) == "json" : is_service;
  const std::string level = choice_setting("LOG__LEVEL", {"info", "debug", "warning", "error"});
  s.logs_only_errors = level == "warning" || level == "error";
  s.logs_requests = flag_setting("LOG__ACCESS", is_service);
}

}  // namespace

std::string ci_issuer_url(std::string_view name) {
  if (to_lower(name) == "github") return "https://token.actions.githubusercontent.com";
  return to_lower(name) == "gitlab" ? "https://gitlab.com" : std::string(name);
}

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

Settings Settings::from_variables(Role role) {
  Settings s;
  s.repository_roots = lochan::repository_roots(role == Role::service);
  s.query_threads = small_setting("QUERY_LIMITS__THREADS", 1, 1024, usable_cores());
  s.query_spill_bytes = size_setting("QUERY_LIMITS__MAX_TEMP_DIRECTORY_SIZE").value_or(100'000'000'000);
  s.keeps_hot_columns = flag_setting("HOT_TIER__COLUMNS", true);
  s.keeps_hot_results = flag_setting("HOT_TIER__RESULTS", true);
  s.hot_tier_bytes = size_setting("HOT_TIER__MAX_SIZE");
  s.query_timeout = time_setting("QUERY_LIMITS__TIMEOUT_SECONDS", s.query_timeout);
  s.kill_grace = time_setting("QUERY_LIMITS__KILL_GRACE_SECONDS", s.kill_grace);
  if (const auto length = count_setting("QUERY_LIMITS__MAX_STATEMENT_CHARS", 1, 1 << 30))
    s.statement_bytes_max = s.postgres_statement_bytes_max = *length;
  s.result_rows_max = count_setting("QUERY_LIMITS__MAX_RESULT_ROWS", 1, 1LL << 60);
  s.result_bytes_max = size_setting("QUERY_LIMITS__MAX_RESULT_BYTES");
  s.write_rows_max = count_setting("QUERY_LIMITS__MAX_WRITE_ROWS", 1, 1LL << 60);
  s.upload_bytes_max = size_setting("APPEND__MAX_BYTES");
  s.uploads_at_once_max = count_setting("APPEND__MAX_CONCURRENT", 1, 1'000'000);
  s.upload_stall = time_setting("APPEND__READ_TIMEOUT_SECONDS", s.upload_stall);
  s.json_body_bytes_max = size_setting("REQUEST_BODY__MAX_BYTES").value_or(s.json_body_bytes_max);
  s.lease = time_setting("RUN__LEASE_SECONDS", s.lease);
  s.renew = time_setting("RUN__RENEW_SECONDS", std::min(s.renew, s.lease / 3));
  if (s.renew >= s.lease) {
    throw Error(ErrorKind::config, "LOCHAN_RUN__RENEW_SECONDS must be less than LOCHAN_RUN__LEASE_SECONDS.");
  }
  s.retries_max = small_setting("RUN__MAX_RETRIES", 0, 10'000, s.retries_max);
  read_care(s);
  read_governance(s);
  read_sign_in(s);
  read_ci(s);
  read_worker(s);
  read_programs(s);
  read_history(s);
  read_outward(s);
  read_logging(s, role == Role::service);
  return s;
}

}  // namespace lochan
