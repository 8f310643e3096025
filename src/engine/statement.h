#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/names.h"
#include "iceberg/layout.h"

namespace lochan::engine {

// A statement that changes a table.
struct WriteFacts {
  enum class Verb : std::uint8_t {
    insert,
    update,
    remove,
    merge,
    create,
    create_as,
    create_view,
    create_schema,
    alter_column,
    alter_layout,
    rename,
    comment,
    drop_table,
    drop_view,
    drop_schema
  };

  Verb verb = Verb::insert;
  TableName target;             // For a schema, it has no name.
  bool is_conditional = false;  // IF EXISTS, or IF NOT EXISTS.
  bool may_replace = false;
  bool is_temporary = false;
  bool cascades = false;
  std::string view_sql;
  std::string commented_column, comment;  // Empty for the table itself, and to remove one.
  iceberg::LayoutRequest layout;
  std::string new_name;
};

// What DuckDB's parser says about a statement that the rules allow.
struct StatementFacts {
  std::vector<std::string> tables;      // Dotted, as written, each once.
  std::vector<std::size_t> bare_names;  // Where in the text a table has no namespace.
  bool lists_catalog = false;           // Reads information_schema, or is SHOW TABLES or the like.
  bool is_explain = false;
  bool is_sampled = false;
  bool draws_random_values = false;
  // Absent when the select list has a star; an empty name for a computed column with no alias.
  std::optional<std::vector<std::string>> output_columns;
  std::string normalized;  // Free of formatting and comments.
  std::optional<WriteFacts> write;
};

class StatementError : public Error {
 public:
  StatementError(const std::string& message, std::string hint, int line)
      : Error(ErrorKind::invalid, message, std::move(hint)), line_(line) {}

  [[nodiscard]] int line() const { return line_; }  // From 1; 0 if unknown.

 private:
  int line_;
};

// Throws StatementError for bad syntax and for anything but one reading statement.
StatementFacts analyze(std::string_view sql);
// As analyze tells, but most statements need not be parsed for it.
bool lists_catalog(std::string_view sql);
// The same as analyze, but the statement may also change a table.
StatementFacts analyze_any(std::string_view sql);

// As in DuckDB, a table's bare name means one in this namespace, and a table may be temporary.
inline constexpr std::string_view default_namespace = "main";
struct QualifiedStatement {
  std::string sql;  // With that namespace before each table that it reads.
  StatementFacts facts;
};
QualifiedStatement analyze_with_default_namespace(std::string_view sql);

}  // namespace lochan::engine
