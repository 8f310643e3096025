// What a project declares, with defaults and its environment's overrides applied. Its JSON is stored for good, and
// tells whether a version or a task's definition is still the same, so not a byte of it may change.
#pragma once

#include "base/json_text.h"
#include "model/asset_source.h"

namespace lochan::project {

LOCHAN_ENUM(OnFailure, "a value of 'on_failure' that this version knows", block, warn, keep);
LOCHAN_ENUM(Materialize, "a value of 'materialize' that this version knows", table, view);
// The last two are dbt's, whose own code tells how the rows are written.
LOCHAN_ENUM(Write, "a value of 'write' that this version knows", replace, append, merge, history, incremental,
            snapshot);
LOCHAN_ENUM(Refresh, "a value of 'refresh' that this version knows", auto_, incremental, full);
LOCHAN_ENUM(Publish, "a value of 'publish' that this version knows", together, all_or_nothing, each);
LOCHAN_ENUM(NotifyFormat, "a format of notifications", json, slack, teams);
LOCHAN_ENUM(PythonOutput, "an output of a Python asset", table, artifact);
LOCHAN_ENUM(Decimals, "a way to pass decimals", exact, float_);

// Which function a Python asset calls, and with what.
struct PythonCall {
  bool operator==(const PythonCall&) const = default;

  std::string function;
  TextMap inputs;  // Tables, by parameter.
  Texts stream;
  bool takes_context = false;
  PythonOutput output = PythonOutput::table;
  std::optional<int> keep_versions;
  Decimals decimals = Decimals::exact;
  bool may_round = false;
  Texts indexes;
  LOCHAN_FIELDS(function, inputs, stream, takes_context, output, keep_versions, decimals, may_round, indexes);
};

// A node of a dbt project that only its task can render.
struct DbtNode {
  bool operator==(const DbtNode&) const = default;

  std::string id;
  std::string fingerprint;  // Of all the code and variables that it may use.
  bool is_unit_test = false;
  bool runs_python = false;
  Texts packages;  // That a Python model asks for.
  LOCHAN_FIELDS(required(id), fingerprint, omit(is_unit_test), omit(runs_python), omit(packages));
};

// In `reads`, `depends_on` and `Check::table`, an asset of the project is spelled exactly as its `name`.
struct Asset {
  bool operator==(const Asset&) const = default;

  std::string name;  // Dotted.
  std::string path;
  std::string sql;          // Without the header. It may end in a semicolon or a comment.
  int sql_line = 1;         // The line of the file on which `sql` starts.
  std::string fingerprint;  // Of the SQL, whatever its formatting.
  Materialize materialize = Materialize::table;
  Write write = Write::replace;
  Refresh refresh = Refresh::auto_;  // Of a table that each run replaces.
  std::string watermark;             // Always set for append, and may be for merge.
  Texts key;                         // Of merge and history.
  std::string valid_from;  // The column that dates a change in a history table; empty for the time of the run.
  bool close_missing = false;
  Texts partition_by;
  Texts sort_by;
  bool evolve_schema = false;
  std::string description;
  std::string owner;
  Texts tags;
  TextMap columns;  // Descriptions by column name.
  int retries = 2;
  double retry_delay_seconds = 30;
  std::optional<double> timeout_seconds;
  Texts reads;       // Every table that the SQL names.
  Texts depends_on;  // Assets of this project that must come first.
  JsonText details;  // The keys that only describe, such as `kind` and `grain`.

  std::optional<AssetSource> source;  // One of these two may stand instead of `sql`.
  std::optional<PythonCall> python;
  bool runs_on_spark = false;
  std::optional<DbtNode> dbt;  // Then `sql`, if it has any, only serves to show its lineage before it is built.

  [[nodiscard]] bool is_python() const { return python.has_value(); }
  [[nodiscard]] bool is_artifact() const { return python && python->output == PythonOutput::artifact; }
  [[nodiscard]] bool runs_program() const { return is_python() || runs_on_spark; }
  [[nodiscard]] bool is_copied() const { return source.has_value(); }
  [[nodiscard]] std::map<std::string, Texts> column_tags() const;  // By their names in lower case.
  // The columns that a history table adds to its query's, with the one that tells versions apart first.
  [[nodiscard]] Texts history_columns() const;
};

const Codec& plain_codec(std::type_identity<Asset>);

struct Check {
  bool operator==(const Check&) const = default;

  std::string name;  // Short.
  std::string table;
  std::string path;
  std::string sql;  // Returns the bad rows. It may end in a semicolon or a comment.
  std::string description;
  int sql_line = 1;  // For a check from a header, the line that declares it.
  OnFailure on_failure = OnFailure::block;
  Texts reads;
  std::string verdict_sql;  // If set, it judges those rows. It gives their count, whether to warn, and whether to fail.
  std::optional<DbtNode> dbt;  // Instead of both queries.
  LOCHAN_FIELDS(required(name), required(table), path, nullable(sql), nullable(description), sql_line, on_failure,
                reads, omit(verdict_sql), omit(dbt));

  [[nodiscard]] std::string full_name() const { return table + '/' + name; }
};

struct Job {
  bool operator==(const Job&) const = default;

  std::string name;
  Texts select;
  bool upstream = false;
  bool downstream = false;
  bool on_deploy = false;
  bool on_change = false;
  std::optional<double> freshness_seconds;
  std::string cron;  // Empty without a schedule.
  std::string timezone = "UTC";
  std::string webhook;  // The name of a secret; empty without notifications.
  NotifyFormat notify_format = NotifyFormat::json;
  std::optional<Publish> publish;
  Texts exclude;
  LOCHAN_FIELDS(required(name), select, upstream, downstream, on_deploy, on_change, freshness_seconds, nullable(cron),
                timezone, nullable(webhook), notify_format, omit(publish), omit(exclude));

  [[nodiscard]] bool starts_by_itself() const { return !cron.empty() || on_change || freshness_seconds; }
};

// What a selection can name or pass through. A dbt project has more of these than assets.
struct GraphNode {
  bool operator==(const GraphNode&) const = default;

  std::string table;                  // Empty for one that has none.
  Texts labels;                       // Such as tag:nightly.
  std::vector<std::int64_t> parents;  // By their places.
  LOCHAN_FIELDS(table, labels, parents);
};

struct Manifest {
  bool operator==(const Manifest&) const = default;

  std::string repo;           // Empty if the settings file names none.
  std::string version;        // The same.
  std::vector<Asset> assets;  // In dependency order.
  std::vector<Check> checks;
  std::vector<Job> jobs;
  TextMap properties;
  JsonText details;  // The settings that only describe, such as `main_language`.
  std::optional<Publish> publish;
  std::vector<GraphNode> dbt_graph;
  std::string default_selection;
  LOCHAN_FIELDS(nullable(repo), nullable(version), required(assets), checks, jobs, properties, details, omit(publish),
                omit(dbt_graph), omit(default_selection));

  [[nodiscard]] bool is_dbt() const { return !dbt_graph.empty(); }
};

// Each list is sorted.
struct ManifestChanges {
  Texts added, removed, materialization_changed, sql_changed, metadata_changed;
  Texts jobs_added, jobs_removed, jobs_changed;
  LOCHAN_FIELDS(added, removed, materialization_changed, sql_changed, metadata_changed, jobs_added, jobs_removed,
                jobs_changed);
};

}  // namespace lochan::project
