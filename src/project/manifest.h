#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_fwd.h"

// What a project declares, with defaults and its environment's overrides applied. Its JSON is stored for good.
namespace lochan::project {

enum class OnFailure : std::uint8_t { block, warn, keep };
enum class Materialize : std::uint8_t { table, view };
enum class Write : std::uint8_t { replace, append, merge, history };
enum class Refresh : std::uint8_t { automatic, incremental, full };

std::string_view to_string(OnFailure value);
std::string_view to_string(Materialize value);
std::string_view to_string(Write value);
std::string_view to_string(Refresh value);

// In `reads`, `depends_on` and `Check::table`, an asset of the project is spelled exactly as its `name`.
struct Asset {
  std::string name;  // Dotted.
  std::string path;
  std::string sql;          // Without the header. It may end in a semicolon or a comment.
  int sql_line = 1;         // The line of the file on which `sql` starts.
  std::string fingerprint;  // Of the SQL, whatever its formatting.
  Materialize materialize = Materialize::table;
  Write write = Write::replace;
  Refresh refresh = Refresh::automatic;  // Of a table that each run replaces.
  std::string watermark;                 // Always set for append, and may be for merge.
  std::vector<std::string> key;          // Of merge and history.
  std::string valid_from;  // The column that dates a change in a history table; empty for the time of the run.
  bool close_missing = false;
  std::vector<std::string> partition_by;
  std::vector<std::string> sort_by;
  bool evolve_schema = false;
  std::string description;
  std::string owner;
  std::vector<std::string> tags;
  std::map<std::string, std::string> columns;  // Descriptions by column name.
  int retries = 2;
  double retry_delay_seconds = 30;
  std::optional<double> timeout_seconds;
  std::vector<std::string> reads;       // Every table that the SQL names.
  std::vector<std::string> depends_on;  // Assets of this project that must come first.
  std::string details = "{}";           // A JSON object of the keys that only describe, such as `kind` and `grain`.

  std::string source;  // Instead of `sql`: a JSON object that says what to copy from a database.
  std::string python;  // Or one that says which function to call, and with what.
  bool is_artifact = false;
  bool runs_on_spark = false;

  [[nodiscard]] bool is_python() const { return !python.empty(); }
  [[nodiscard]] bool runs_program() const { return is_python() || runs_on_spark; }
  [[nodiscard]] bool is_copied() const { return !source.empty(); }
  // The columns that a history table adds to its query's, with the one that tells versions apart first.
  [[nodiscard]] std::vector<std::string> history_columns() const;
  bool operator==(const Asset&) const = default;
};

struct Check {
  std::string name;  // Short.
  std::string table;
  std::string path;
  std::string sql;  // Returns the bad rows. It may end in a semicolon or a comment.
  std::string description;
  int sql_line = 1;  // For a check from a header, the line that declares it.
  OnFailure on_failure = OnFailure::block;
  std::vector<std::string> reads;

  [[nodiscard]] std::string full_name() const;  // "ns.table/name"

  bool operator==(const Check&) const = default;
};

struct Job {
  std::string name;
  std::vector<std::string> select;
  bool upstream = false;
  bool downstream = false;
  bool on_deploy = false;
  bool on_change = false;
  std::optional<double> freshness_seconds;
  std::string cron;  // Empty without a schedule.
  std::string timezone = "UTC";
  std::string webhook;  // The name of a secret; empty without notifications.
  std::string notify_format = "json";

  [[nodiscard]] bool starts_by_itself() const { return !cron.empty() || on_change || freshness_seconds; }
  bool operator==(const Job&) const = default;
};

struct Manifest {
  std::string repo;           // Empty if the settings file names none.
  std::string version;        // The same.
  std::vector<Asset> assets;  // In dependency order.
  std::vector<Check> checks;
  std::vector<Job> jobs;
  std::map<std::string, std::string> properties;
  std::string details = "{}";  // A JSON object of the settings that only describe, such as `main_language`.

  bool operator==(const Manifest&) const = default;
};

Json to_json(const Asset& asset);
Json to_json(const Check& check);
Json to_json(const Job& job);
Json to_json(const Manifest& manifest);

// These throw `invalid` for JSON of another shape.
Asset asset_from_json(const Json& json);
Check check_from_json(const Json& json);
Job job_from_json(const Json& json);
Manifest manifest_from_json(const Json& json);

}  // namespace lochan::project
