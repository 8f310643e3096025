// A project's variables and macros. They are put into each query's parse tree, so all that follows sees plain SQL.
#pragma once

#include <map>
#include <memory>
#include <string>

namespace lochan::engine {

class Definitions {
 public:
  explicit Definitions(const std::map<std::string, std::string>& variables);  // Each value is a literal.
  ~Definitions();

  // Takes statements of CREATE MACRO. Both throw StatementError.
  void add_macros(std::string_view sql);
  // The query loses its formatting if it uses any.
  [[nodiscard]] std::string expanded(const std::string& query) const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace lochan::engine
