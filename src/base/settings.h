#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"

namespace lochan {

struct ArtifactLimits {
  std::int64_t file_bytes_max = std::int64_t{2} << 30U;
  std::int64_t bytes_max = std::int64_t{10} << 30U;
  std::int64_t files_max = 10'000;
  Seconds upload_life{3600};

  bool operator==(const ArtifactLimits&) const = default;
};

// Of the programs that tasks run.
struct TaskLimits {
  std::int64_t memory_bytes = 0;
  Seconds kill_grace{10};
  std::string sandbox = "auto";               // Or "required" or "off".
  std::filesystem::path environments_folder;  // Empty: in the user's cache.
  int environments_max = 10;
  std::int64_t environments_bytes_max = std::int64_t{5} << 30U;
  Seconds environment_build_timeout{600};
  std::string spark_submit = "spark-submit";

  bool operator==(const TaskLimits&) const = default;
};

// The OpenID Connect provider that people sign in with. There is none if the issuer is empty.
struct SignInSettings {
  std::string issuer, client_id, client_secret, display_name;
  std::string scopes;  // Empty: the usual ones that the provider offers.
  std::string name_claim = "email";
  std::string groups_claim = "groups";
  std::string ca_bundle;
  Seconds token_life{86'400};  // Of one that `lochan login` gets.

  bool operator==(const SignInSettings&) const = default;
};

// The CI systems whose ID tokens may stand for a service account.
struct CiSettings {
  std::vector<std::string> issuers;
  std::string audience;
  std::string ca_bundle;
  Seconds id_token_age_max{600};
  Seconds token_life{3600};

  bool operator==(const CiSettings&) const = default;
};

// The URL that "github" or "gitlab" stands for. Any other text stays.
std::string ci_issuer_url(std::string_view name);

// A worker's slots from this number on take change capture, and nothing else.
inline constexpr int first_capture_slot = 1'000'000;

// What an operator sets through LOCHAN_* variables; docs/settings.md describes each.
struct Settings {
  enum class Role : std::uint8_t { local, service };  // A few defaults differ.

  // Throws `config`, naming the variable, for a value that cannot be used.
  static Settings from_variables(Role role = Role::local);

  std::vector<std::filesystem::path> repository_roots;
  int worker_slots = 4;
  int kept_slots = 1;                // Those of them that pipeline work leaves free.
  std::string worker_takes = "all";  // Or "interactive" or "pipeline".
  std::optional<std::int64_t> worker_memory_bytes;
  std::optional<std::int64_t> running_per_principal;  // Absent: it follows the number of slots.
  Seconds drain_grace{20};
  Seconds scheduler_interval{1};

  bool keeps_hot_columns = true;
  bool keeps_hot_results = true;
  std::optional<std::int64_t> hot_tier_bytes;  // Absent: it follows the free space of the disk.

  int query_threads = 1;
  std::int64_t query_memory_bytes = 0;
  std::int64_t query_spill_bytes = 0;
  Seconds query_timeout{900};
  Seconds kill_grace{10};
  std::int64_t statement_bytes_max = 100'000;
  std::int64_t postgres_statement_bytes_max = 5'000'000;  // Drivers write many rows into one INSERT.
  std::optional<std::int64_t> result_rows_max;
  std::optional<std::int64_t> result_bytes_max;
  std::optional<std::int64_t> write_rows_max;
  std::optional<std::int64_t> upload_bytes_max;
  std::optional<std::int64_t> uploads_at_once_max;
  Seconds upload_stall{300};
  std::int64_t json_body_bytes_max = 1 << 20;
  Seconds lease{60};
  Seconds renew{20};
  int retries_max = 5;
  TaskLimits tasks;
  ArtifactLimits artifacts;
  int undo_days = 7;
  int expiry_warning_days = 7;
  int expiries_per_sweep_max = 100;
  std::optional<Seconds> sweep_interval = Seconds(3600);
  Seconds maintenance_timeout{1800};
  Seconds ingest_timeout{86'400};
  std::optional<Seconds> maintenance_delay = Seconds(60);  // Absent: tables are maintained only when asked.
  std::int64_t storage_cache_bytes = 256 << 20;

  Seconds result_life{86'400};
  std::int64_t all_results_bytes_max = 50'000'000'000;
  int query_history_days = 30;
  std::int64_t query_history_max = 100'000;
  int run_history_days = 365;
  std::int64_t run_history_max = 100'000;
  std::optional<std::int64_t> audit_history_days;

  bool sends_notifications = true;
  std::vector<std::string> webhook_hosts;
  std::string webhook_proxy;
  std::string webhook_ca_bundle;
  std::string git_proxy;
  std::vector<std::string> git_direct_hosts;
  std::string git_ca_bundle;

  bool logs_json = false;
  bool logs_only_errors = false;
  bool logs_requests = false;

  std::string public_url;  // Where browsers reach the instance, with no slash at its end.
  SignInSettings sign_in;
  CiSettings ci;
  Seconds vended_credentials_life{900};

  int reads_keep_days = 90;
  int reads_default_days = 30;
  std::int64_t task_token_seconds_max = 86'400;
  int failed_sign_ins_per_minute = 100;
  int audited_failures_per_minute = 10;
  int audited_denials_per_minute = 30;
  std::chrono::minutes sign_in_audit_window{15};
  std::optional<std::chrono::minutes> view_audit_window = std::chrono::minutes(60);  // Absent: not audited.
  std::string audited_query_text = "full";                                           // Or "hash" or "off".

  bool operator==(const Settings&) const = default;
};

// "200MB", "1.5 GiB" or a plain count of bytes.
std::optional<std::int64_t> parse_bytes(std::string_view text);

}  // namespace lochan
