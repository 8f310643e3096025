// What reading a project's files finds, apart from its manifest.
#pragma once

#include <format>
#include <map>
#include <string>

#include "base/fields.h"

namespace lochan::project {

struct Problem {
  std::string path;
  int line = 1;
  std::string message;
  LOCHAN_FIELDS(path, line, message);

  [[nodiscard]] std::string text() const { return std::format("{}:{}: {}", path, line, message); }
};

// A table that a file reads and its project does not build. The server must see that it exists.
struct OutsideRead {
  std::string table;
  std::string path;
  int line = 1;
  LOCHAN_FIELDS(table, path, line);
};

struct UnitTestResult {
  std::string asset, name, path;
  int line = 1;
  std::string difference;  // Empty if it passed.
  LOCHAN_FIELDS(asset, name, path, line, nullable(difference));
};

// What the one who deploys or builds gives a project beside its files.
struct GivenValues {
  std::map<std::string, std::string> vars;      // Each in YAML.
  std::map<std::string, std::string> env_vars;  // For dbt's env_var.
  LOCHAN_FIELDS(vars, env_vars);
};

}  // namespace lochan::project
