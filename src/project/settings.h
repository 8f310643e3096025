#pragma once

#include <set>
#include <string>
#include <vector>

#include "model/manifest.h"
#include "project/load.h"
#include "project/yaml.h"

// The project's settings file. Private to this library.
namespace lochan::project {

struct Settings {
  Asset defaults;
  bool is_incremental_by_default = false;
  std::set<std::string> default_keys;
  Words required_fields;
  bool requires_column_docs = false;
  OnFailure on_failure = OnFailure::block;
  TextMap variables;  // Each as a literal of SQL.
  DbtSettings dbt;
  std::map<std::string, int> job_lines;
};

// The settings of options.environment. Also fills in the manifest's repo, jobs, properties and details.
// Mistakes in other environments are reported too.
Settings read_settings(const Node& root, const LoadOptions& options, FileReader& reader, Manifest& manifest);

}  // namespace lochan::project
