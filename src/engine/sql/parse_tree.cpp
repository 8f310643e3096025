#include "engine/sql/parse_tree.h"

#include <algorithm>
#include <array>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/parser.hpp>
#include <duckdb/parser/query_node/list.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/tableref/at_clause.hpp>
#include <duckdb/parser/tableref/list.hpp>
#include <format>
#include <set>

#include "base/text.h"
#include "engine/sql/json_arrows.h"
#include "engine/sql/sandbox.h"
#include "engine/sql/window_keys.h"

namespace lochan::engine {
namespace {

constexpr std::string_view reading_hint =
    "Here SQL only reads. `lochan sql` alone also takes INSERT, UPDATE, DELETE, MERGE, CREATE TABLE and ALTER TABLE.";

constexpr auto random_functions =
    std::to_array<std::string_view>({"random", "uuid", "uuidv4", "uuidv7", "gen_random_uuid"});

int line_at(std::string_view sql, idx_t offset) {
  return 1 + static_cast<int>(std::ranges::count(sql.substr(0, offset), '\n'));
}

// DuckDB 2 refuses ORDER BY true, which programs write that make their SQL.
void allow_boolean_key(dd::unique_ptr<dd::ParsedExpression>& key) {
  if (key->GetExpressionClass() == dd::ExpressionClass::CONSTANT &&
      key->Cast<dd::ConstantExpression>().GetLiteral().kind == dd::LiteralKind::BOOLEAN)
    key = dd::make_uniq<dd::CastExpression>(dd::LogicalType::BOOLEAN, std::move(key));
}

// Walks a query: refuses what the rules forbid, mends table names and gathers them.
class Inspector {
 public:
  Inspector(std::string_view sql, StatementFacts& facts) : sql_(sql), facts_(facts) {}

  void visit(dd::QueryNode& node) {
    const std::size_t outer_scope = common_tables_.size();
    for (const auto& entry : node.cte_map.map) common_tables_.push_back(lowered(entry.first));
    std::size_t place = outer_scope;
    for (auto& entry : node.cte_map.map) {
      visit_all(entry.second->key_targets);
      visit_all(entry.second->payload_aggregates);
      // Within itself, its name means a table, unless it is recursive.
      if (entry.second->query_node->type != dd::QueryNodeType::RECURSIVE_CTE_NODE) common_tables_[place].clear();
      visit(*entry.second->query_node);
      common_tables_[place++] = lowered(entry.first);
    }
    visit_body(node);
    dd::ParsedExpressionIterator::EnumerateQueryNodeModifiers(node, [&](auto& child) {
      allow_boolean_key(child);
      visit(child);
    });
    common_tables_.resize(outer_scope);
  }

  std::map<std::string, TableName> renamed;

 private:
  [[noreturn]] void refuse(const std::string& message, std::string hint, dd::optional_idx location = {}) const {
    throw StatementError(message, std::move(hint), location.IsValid() ? line_at(sql_, location.GetIndex()) : 0);
  }

  void visit_body(dd::QueryNode& node) {
    if (node.type == dd::QueryNodeType::SELECT_NODE) {
      auto& select = node.Cast<dd::SelectNode>();
      facts_.is_sampled = facts_.is_sampled || select.sample;
      visit(*select.from_table);
      visit_all(select.select_list);
      visit_all(select.groups.group_expressions);
      for (auto* clause : {&select.where_clause, &select.having, &select.qualify}) visit(*clause);
    } else if (node.type == dd::QueryNodeType::SET_OPERATION_NODE) {
      for (auto& child : node.Cast<dd::SetOperationNode>().children) visit(*child);
    } else if (node.type == dd::QueryNodeType::RECURSIVE_CTE_NODE) {
      auto& recursive = node.Cast<dd::RecursiveCTENode>();
      visit(*recursive.left);
      visit(*recursive.right);
      visit_all(recursive.key_targets);
    } else {
      refuse("This kind of query is not allowed.", std::string(reading_hint));
    }
  }

  void visit(dd::TableRef& source) {
    facts_.is_sampled = facts_.is_sampled || source.sample;
    switch (source.type) {
      case dd::TableReferenceType::EMPTY_FROM:
        break;
      case dd::TableReferenceType::BASE_TABLE:
        visit_table(source.Cast<dd::BaseTableRef>());
        break;
      case dd::TableReferenceType::SUBQUERY:
        visit(*source.Cast<dd::SubqueryRef>().subquery->node);
        break;
      case dd::TableReferenceType::JOIN:
        visit(*source.Cast<dd::JoinRef>().left);
        visit(*source.Cast<dd::JoinRef>().right);
        visit(source.Cast<dd::JoinRef>().condition);
        visit(source.Cast<dd::JoinRef>().ranking_expression);
        break;
      case dd::TableReferenceType::EXPRESSION_LIST:
        for (auto& row : source.Cast<dd::ExpressionListRef>().values) visit_all(row);
        break;
      case dd::TableReferenceType::TABLE_FUNCTION:
        visit_table_function(source.Cast<dd::TableFunctionRef>());
        break;
      case dd::TableReferenceType::PIVOT:
        visit_pivot(source.Cast<dd::PivotRef>());
        break;
      case dd::TableReferenceType::SHOW_REF:
        visit_show(source.Cast<dd::ShowRef>());
        break;
      default:
        refuse("This kind of FROM clause is not allowed.", {}, source.query_location);
    }
  }

  void visit_table(dd::BaseTableRef& table) {
    if (table.at_clause) visit(table.at_clause->ExpressionMutable());
    const dd::Identifier own_name = table.Table();
    std::string path = namespace_of(table.GetQualifiedName());
    const bool may_be_common =
        table.GetQualifiedName().Catalog().empty() && (path.empty() || to_lower(path) == "recurring");
    if (may_be_common && std::ranges::contains(common_tables_, lowered(own_name))) return;
    if (to_lower(path) == "information_schema" || to_lower(path) == "system.information_schema") {
      table.SetQualifiedName({}, "information_schema", own_name);
      facts_.lists_catalog = true;
      return;
    }
    if (path.empty() && spelled(own_name).find_first_of("./") != std::string::npos) {
      refuse(std::format("SQL cannot read the file or address {}.", excerpt(spelled(own_name))),
             "Load a file with `lochan load FILE NAMESPACE.TABLE`. Quote each part of a table's name on its own.",
             table.query_location);
    }
    if (path.empty() && table.query_location.IsValid())
      facts_.bare_names.push_back(dd::optional_idx(table.query_location).GetIndex());
    // DuckDB would read a.b.t as catalog, schema and table.
    table.SetQualifiedName({}, dd::Identifier(path), own_name);
    std::string name = path.empty() ? spelled(own_name) : path + '.' + own_name;
    if (const auto found = renamed.find(to_lower(name)); found != renamed.end()) {
      if (table.alias.empty()) table.alias = own_name;
      table.SetQualifiedName({}, dd::Identifier(found->second.namespace_path), dd::Identifier(found->second.name));
    }
    if (seen_.insert(to_lower(name)).second) facts_.tables.push_back(std::move(name));
  }

  void visit_table_function(dd::TableFunctionRef& source) {
    const bool is_call = source.function->GetExpressionClass() == dd::ExpressionClass::FUNCTION;
    const std::string name = is_call ? lowered(source.function->Cast<dd::FunctionExpression>().FunctionName()) : "";
    if (!is_allowed_table_function(name)) {
      refuse(std::format("The table function {} is not allowed.", excerpt(name)),
             "SQL reads only tables, and reaches no file, address or setting. Load a file with `lochan load`.",
             source.query_location);
    }
    if (name == "pg_catalog_table") facts_.lists_catalog = true;
    visit(source.function);
    if (source.subquery) visit(*source.subquery->node);
  }

  void visit_pivot(dd::PivotRef& pivot) {
    visit(*pivot.source);
    visit_all(pivot.aggregates);
    for (dd::PivotColumn& column : pivot.pivots) {
      visit_all(column.pivot_expressions);
      for (dd::PivotColumnEntry& entry : column.entries) visit(entry.expr);
      if (column.subquery) visit(*column.subquery);
    }
  }

  void visit_show(dd::ShowRef& show) {
    if (show.query) {
      visit(*show.query);
      return;
    }
    const std::string subject = lowered(show.GetTableName());
    if (show.show_type != dd::ShowType::SHOW_FROM && subject != "\"tables\"" && subject != "\"schemas\"" &&
        subject != "\"databases\"" && subject != "__show_tables_expanded") {
      refuse("SHOW cannot show settings or variables.", "Try SHOW TABLES, SHOW SCHEMAS or DESCRIBE NAMESPACE.TABLE.");
    }
    if (!show.GetCatalogName().empty() && lowered(show.GetCatalogName()) != catalog_name)
      show.SetQualifiedName({}, dd::Identifier(show.GetCatalogName() + '.' + show.GetSchemaName()), {});
    facts_.lists_catalog = true;
  }

  void visit_all(dd::vector<dd::unique_ptr<dd::ParsedExpression>>& expressions) {
    for (auto& expression : expressions) visit(expression);
  }

  void visit(dd::unique_ptr<dd::ParsedExpression>& expression) {
    if (!expression) return;
    mend_json_arrows(sql_, expression);
    switch (expression->GetExpressionClass()) {
      case dd::ExpressionClass::SUBQUERY:
        visit(*expression->Cast<dd::SubqueryExpression>().Subquery()->node);
        break;
      case dd::ExpressionClass::FUNCTION:
        visit_call(expression->Cast<dd::FunctionExpression>());
        break;
      case dd::ExpressionClass::WINDOW:
        check_function(lowered(expression->Cast<dd::WindowExpression>().FunctionName()), *expression);
        break;
      case dd::ExpressionClass::COLUMN_REF:
        mend(expression->Cast<dd::ColumnRefExpression>().ColumnNamesMutable());
        break;
      case dd::ExpressionClass::PARAMETER:
        refuse("The statement has a parameter with no value.", "Write the value into the statement.");
      default:
        break;
    }
    dd::ParsedExpressionIterator::EnumerateChildren(*expression,
                                                    [&](dd::unique_ptr<dd::ParsedExpression>& child) { visit(child); });
    // A statement that is only given other names becomes text again, and is inspected anew.
    if (renamed.empty() && expression->GetExpressionClass() == dd::ExpressionClass::WINDOW)
      call_twins_in_keys(expression->Cast<dd::WindowExpression>());
  }

  void visit_call(const dd::FunctionExpression& call) {
    if (call.ExportState()) refuse("EXPORT_STATE is not allowed.", {}, call.GetQueryLocation());
    const std::string name = lowered(call.FunctionName());
    facts_.draws_random_values = facts_.draws_random_values || std::ranges::contains(random_functions, name);
    if (name == "pg_with_catalog") facts_.lists_catalog = true;
    check_function(name, call);
  }

  void check_function(const std::string& name, const dd::ParsedExpression& call) const {
    if (is_refused_function(name)) {
      refuse(std::format("The function {} is not allowed.", excerpt(name)),
             "SQL cannot read or change the engine's settings and state.", call.GetQueryLocation());
    }
  }

  // a.b.t.column, where a.b.t is a table of this statement.
  void mend(dd::vector<dd::Identifier>& parts) const {
    const auto key_of_first = [&](std::size_t count) {
      return to_lower(join(std::span<const std::string>(spelled(parts)).first(count), "."));
    };
    for (const std::size_t count : {3, 2}) {
      if (parts.size() > count && renamed.contains(key_of_first(count)))
        parts.erase(parts.begin(), parts.begin() + static_cast<std::ptrdiff_t>(count) - 1);
    }
    if (parts.size() < 4 || !seen_.contains(key_of_first(3))) return;
    parts[1] = dd::Identifier(parts[0] + '.' + parts[1]);
    parts.erase(parts.begin());
  }

  std::string_view sql_;
  StatementFacts& facts_;
  std::vector<std::string> common_tables_;
  std::set<std::string> seen_;
};

dd::vector<dd::unique_ptr<dd::SQLStatement>> parse_all(std::string_view sql) {
  if (sql.contains('\0') || !is_utf8(sql)) throw StatementError("The statement is not plain UTF-8 text.", {}, 0);
  dd::Parser parser = sql_parser();
  try {
    parser.ParseQuery(std::string(sql));
  } catch (const std::exception& exception) {
    const dd::ErrorData error(exception);
    if (error.RawMessage().starts_with("Max expression depth") || error.RawMessage().starts_with("memory exhausted"))
      throw StatementError("The statement nests deeper than 1,000 levels.", "Write a part of it into a table.", 0);
    const auto position = error.ExtraInfo().find("position");
    if (position == error.ExtraInfo().end()) throw StatementError(error.RawMessage(), {}, 0);
    const auto offset = std::min<idx_t>(parse_integer(position->second).value_or(0), sql.size());
    const idx_t column = offset - sql.substr(0, offset).rfind('\n');  // npos wraps round to the right answer.
    const int line = line_at(sql, offset);
    throw StatementError(std::format("{} (line {}, column {})", error.RawMessage(), line, column), {}, line);
  }
  return std::move(parser.statements);
}

// DuckDB would list only its default schema, and we have none.
void qualify_show_tables(dd::SelectStatement& select) {
  if (select.node->type != dd::QueryNodeType::SELECT_NODE) return;
  auto& source = select.node->Cast<dd::SelectNode>().from_table;
  if (source->type != dd::TableReferenceType::SHOW_REF || source->Cast<dd::ShowRef>().GetTableName() != "\"tables\"")
    return;
  source = dd::make_uniq<dd::SubqueryRef>(
      parse_query("SELECT table_schema || '.' || table_name AS name FROM information_schema.tables ORDER BY name"));
}

const dd::SelectNode& first_select(const dd::QueryNode& node) {
  if (node.type == dd::QueryNodeType::SELECT_NODE) return node.Cast<dd::SelectNode>();
  if (node.type == dd::QueryNodeType::RECURSIVE_CTE_NODE) return first_select(*node.Cast<dd::RecursiveCTENode>().left);
  return first_select(*node.Cast<dd::SetOperationNode>().children.front());
}

std::optional<std::vector<std::string>> output_columns(const dd::QueryNode& node) {
  std::vector<std::string> names;
  for (const auto& expression : first_select(node).select_list) {
    bool expands = false;
    dd::ParsedExpressionIterator::VisitExpressionClass(*expression, dd::ExpressionClass::STAR,
                                                       [&](const dd::ParsedExpression&) { expands = true; });
    const bool is_unnest = expression->GetExpressionClass() == dd::ExpressionClass::FUNCTION &&
                           expression->Cast<dd::FunctionExpression>().FunctionName() == "unnest";
    if (expands || (is_unnest && expression->GetAlias().empty())) return std::nullopt;
    const bool is_column = expression->GetExpressionClass() == dd::ExpressionClass::COLUMN_REF;
    names.push_back(spelled(is_column ? expression->GetName() : expression->GetAlias()));
  }
  return names;
}

}  // namespace

dd::Parser sql_parser() {
  dd::ParserOptions options = dd::ParserOptions::Builtin();
  // As in DuckDB 1, for which stored SQL was written, ~ matches the whole text.
  options.regex_match_operator_semantics = dd::RegexMatchOperatorSemantics::FULL;
  return dd::Parser(options);
}

std::string lowered(const dd::Identifier& name) { return to_lower(spelled(name)); }

std::string namespace_of(const dd::QualifiedName& table) {
  dd::vector<std::string> parts = spelled(table.Parent().Path());
  std::erase(parts, "");
  if (parts.size() > 1 && to_lower(parts.front()) == catalog_name) parts.erase(parts.begin());
  return join(parts, ".");
}

void inspect(std::string_view sql, dd::QueryNode& query, StatementFacts& facts) { Inspector(sql, facts).visit(query); }

void rename_tables(std::string_view sql, dd::QueryNode& query, const std::map<std::string, TableName>& names) {
  StatementFacts facts;
  Inspector inspector(sql, facts);
  inspector.renamed = names;
  inspector.visit(query);
}

dd::unique_ptr<dd::SQLStatement> parse_one(std::string_view sql) {
  auto statements = parse_all(sql);
  if (statements.empty()) throw StatementError("There is no SQL statement.", {}, 0);
  // The parser turns a PIVOT that must find its own values into several statements.
  if (statements.front()->type == dd::StatementType::MULTI_STATEMENT) {
    throw StatementError("PIVOT needs its values listed.", "Write PIVOT … ON column IN ('a', 'b').", 0);
  }
  if (statements.size() > 1) {
    throw StatementError("Only one statement is allowed.", "Remove all but one, or send them one at a time.", 0);
  }

  return std::move(statements.front());
}

ParsedStatement parse_statement(std::string_view sql) {
  ParsedStatement parsed{.statement = parse_one(sql)};
  dd::SQLStatement* query = parsed.statement.get();
  if (query->type == dd::StatementType::EXPLAIN_STATEMENT) {
    if (query->Cast<dd::ExplainStatement>().explain_type == dd::ExplainType::EXPLAIN_SQL)
      throw StatementError("EXPLAIN (SQL) is not allowed.", "Use EXPLAIN or EXPLAIN ANALYZE.", 0);
    parsed.facts.is_explain = true;
    query = query->Cast<dd::ExplainStatement>().stmt.get();
  }
  if (query->type != dd::StatementType::SELECT_STATEMENT) {
    const std::string_view words = trim(sql).substr(0, trim(sql).find_first_of("\n;"));
    throw StatementError(
        std::format("A {} statement is not allowed: {}.", dd::StatementTypeToString(query->type), excerpt(words)),
        std::string(reading_hint), 0);
  }
  inspect(sql, *query->Cast<dd::SelectStatement>().node, parsed.facts);
  qualify_show_tables(query->Cast<dd::SelectStatement>());
  // Errors quote the line that a position falls in, and positions count from the start of the whole text.
  parsed.statement->query = sql;
  return parsed;
}

dd::unique_ptr<dd::SelectStatement> parse_query(std::string_view sql, StatementFacts* facts) {
  ParsedStatement parsed = parse_statement(sql);
  if (parsed.facts.is_explain) throw StatementError("EXPLAIN is not allowed here.", "Give the query alone.", 0);
  if (facts != nullptr) *facts = std::move(parsed.facts);
  return dd::unique_ptr_cast<dd::SQLStatement, dd::SelectStatement>(std::move(parsed.statement));
}

// The parser has no entry for an expression alone, so it reads a select list that must turn out to be just that.
dd::unique_ptr<dd::ParsedExpression> parse_expression(std::string_view sql) {
  const auto refuse = [](std::string_view why) {
    return StatementError(std::format("That is not one SQL expression: {}", why),
                          "Write it as in a WHERE clause or a select list, with a text in single quotes.", 0);
  };
  dd::unique_ptr<dd::SelectStatement> query;
  try {
    query = parse_query(std::format("SELECT {}", sql));
  } catch (const StatementError& error) {
    const std::string_view message = error.what();
    throw refuse(message.substr(0, message.rfind(" (line ")));
  }
  if (query->node->type != dd::QueryNodeType::SELECT_NODE) throw refuse("it joins two queries.");
  auto& items = query->node->Cast<dd::SelectNode>().select_list;
  dd::SelectNode alone;
  alone.from_table = dd::make_uniq<dd::EmptyTableRef>();
  alone.select_list.push_back(items.front()->Copy());
  if (!items.front()->GetAlias().empty() || !alone.Equals(query->node.get())) throw refuse("something follows it.");
  return std::move(items.front());
}

bool lists_catalog(std::string_view sql) {
  const auto is_named = [lower = to_lower(sql)](const char* word) { return lower.contains(word); };
  return std::ranges::any_of(std::array{"information_schema", "show", "desc", "summarize", "pg_", "u&"}, is_named) &&
         parse_statement(sql).facts.lists_catalog;
}

StatementFacts analyze(std::string_view sql) {
  ParsedStatement parsed = parse_statement(sql);
  if (!parsed.facts.is_explain) {
    parsed.facts.output_columns = output_columns(*parsed.statement->Cast<dd::SelectStatement>().node);
    parsed.facts.normalized = parsed.statement->ToString();
  }
  return std::move(parsed.facts);
}

}  // namespace lochan::engine
