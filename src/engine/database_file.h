#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace lochan::engine {

// A DuckDB file of the user's, created if need be. One process at a time can have it open.
class DatabaseFile {
 public:
  explicit DatabaseFile(const std::string& path);
  ~DatabaseFile();

  // Every value as text.
  std::vector<std::vector<std::optional<std::string>>> query(const std::string& sql);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace lochan::engine
