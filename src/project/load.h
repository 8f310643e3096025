#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/manifest.h"
#include "project/python_declarations.h"
#include "project/source_files.h"

namespace lochan::project {

inline constexpr std::size_t assets_max = 2000;
inline constexpr std::size_t check_files_per_table_max = 50;
// Stands for the table of a test that reads none.
inline constexpr std::string_view table_of_loose_checks = "main.dbt_tests";

// A version keeps the values that it was given, so that a run with one other value has the rest.
inline constexpr const char* given_values_path = ".lochan/values.json";

// What the engine's parser says about the SQL of an asset or check. This library never parses SQL.
struct SqlFacts {
  std::vector<std::string> tables;  // Dotted, as written; not the names that a WITH clause defines.
  // Unset when the select list has a star; "" for a computed column with no alias.
  std::optional<std::vector<std::string>> output_columns;
  std::string normalized;  // Without formatting and comments.
  std::string error;       // Set unless the SQL is exactly one query that the engine allows.
  int error_line = 0;      // From 1, within the SQL given; 0 if unknown.
  std::string sql;         // If set, what is to run instead, as with its macros put in.
};

using SqlAnalyzer = std::function<SqlFacts(std::string_view sql)>;

struct LoadOptions {
  std::string environment;
  int retries_max = 5;
  double timeout_max_seconds = 900;
  std::size_t statement_chars_max = 100'000;
  GivenValues given;
  bool is_for_dbt = false;
  // Is told the variables, each as a literal, and the files of macros, before any query is analysed.
  std::function<std::vector<Problem>(const TextMap&, const std::vector<SourceFile>&)> define;
};

// What dbt has in place of a profile and a command line.
struct DbtSettings {
  std::string schema = "main", target;
  TextMap vars;  // Each in YAML.
  TextMap env_vars;
  bool blocks_stale_sources = false;
  LOCHAN_FIELDS(schema, target, vars, env_vars, blocks_stale_sources);
};

struct LoadedProject {
  Manifest manifest;              // Holds every asset that could be named; run it only if there are no problems.
  std::vector<Problem> problems;  // By path and line.
  std::vector<std::string> warnings;
  std::vector<std::string> hints;
  std::vector<OutsideRead> outside_reads;  // One for each table and file.
  Asset defaults;                          // These three are from its settings.
  DbtSettings dbt;
  std::map<std::string, Problem> job_places;
};

// Reports all problems at once, including those of check_files. Files that are not project files are ignored.
LoadedProject load_project(const std::vector<SourceFile>& files, const SqlAnalyzer& analyze, const LoadOptions& options,
                           const PythonDeclarations& python = {});
// Once it has all its assets, adds a problem for each selection of a job that finds none. load_project does that
// itself, unless it is for dbt.
void check_jobs(LoadedProject& project);

}  // namespace lochan::project
