// The values of `vars` and of unit tests, from YAML. Private to this library.
#pragma once

#include "project/load.h"
#include "project/yaml.h"

namespace lochan::project {

// A number, truth value, text, list or struct in SQL. What has quotes or a leading zero is a text.
std::string literal_of(const Node& value);
bool is_number(const Node& value);

// `root` is the settings file with its environment's overrides. Each value is a literal.
TextMap read_variables(const Node& root, const TextMap& given, FileReader& reader);
DbtSettings read_dbt_settings(const Node& root, const LoadOptions& options, FileReader& reader);

}  // namespace lochan::project
