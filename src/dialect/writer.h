// Writes a parsed statement in the engine's SQL.
#pragma once

#include <map>
#include <set>

#include "dialect/syntax/tree.h"
#include "dialect/translation.h"

namespace lochan::dialect {

struct TablePlace {
  Texts parts;  // Of its whole name.
  bool is_catalog = false;
};

class Writer {
 public:
  Writer(std::string_view sql, const model::PostgresClient& client, const Vocabulary& vocabulary);

  std::string statement(const Node& root);
  TablePlace place_of(const Node& table);  // For any but a common table.

  // By each bare name of a table. Those that are not here yet are added, with the first of the search path.
  std::map<std::string, std::string> namespaces;
  std::set<std::string> tables;  // The dotted names in the last statement.

 private:
  using Kind = Node::Kind;

  // writer.cpp
  void write(const Node& node);
  void write_all(std::span<const Node> nodes, std::string_view separator);
  void write_operation(std::string_view name, std::span<const Node> operands, bool reads_catalog = false);
  void write_number(const std::string& digits);
  void write_cast(const Node& cast);
  void write_column(const Node& column);
  void write_table(const Node& table);
  void write_query(const Node& query);
  void write_select(const Node& select);
  void write_values(const Node& values);
  void write_combination(const Node& combination);
  void write_columns_through(const char* form, const Node& query);

  // calls.cpp
  void write_call(const Node& call);
  void write_engine_call(const Node& call);
  void write_function_table(const Node& table);
  [[nodiscard]] const FunctionFacts* facts_of(const Node& call) const;

  const model::PostgresClient& client_;
  const Vocabulary& vocabulary_;
  std::size_t bytes_max_;
  std::string out_;
  std::vector<std::string> common_tables_;
  const Node* outermost_ = nullptr;  // The SELECT whose columns the client gets.
  bool is_in_branch_ = false, is_recursive_ = false;
};

std::string parameter_sql(const std::string& number, const model::PostgresClient& client);
// As PostgreSQL names a column that has no alias.
std::string column_name_of(const Node& expression);
std::string name_of_item(const Node& item);
const Node* view_query(const Node& statement);  // Null unless it is CREATE VIEW.
bool is_aggregate(const Node& call);
// Before any aliases. Absent for one of the engine's own functions.
std::optional<Texts> function_table_columns(const Node& table, const Vocabulary& vocabulary);

}  // namespace lochan::dialect
