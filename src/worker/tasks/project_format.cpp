#include "worker/tasks/project_format.h"

#include "base/text.h"
#include "engine/statement.h"

namespace lochan::worker {

project::SqlFacts facts_of_query(std::string_view sql) {
  engine::StatementFacts facts = engine::analyze(sql);
  if (facts.is_explain) return {.error = "EXPLAIN is not allowed here."};
  return {.tables = std::move(facts.tables),
          .output_columns = std::move(facts.output_columns),
          .normalized = std::move(facts.normalized)};
}

project::SqlFacts facts_or_error(const std::function<project::SqlFacts()>& analyze) {
  try {
    return analyze();
  } catch (const engine::StatementError& error) {
    return {.error = project::followed_by(error.what(), error.hint()), .error_line = error.line()};
  }
}

std::string difference_or_error(const std::function<std::string()>& test) {
  using enum ErrorKind;
  try {
    return test();
  } catch (const Error& error) {
    if (!std::ranges::contains(std::array{invalid, schema_mismatch, not_found, not_published, denied}, error.kind()))
      throw;
    return "It could not be run: " + project::followed_by(error.what(), error.hint());
  }
}

}  // namespace lochan::worker
