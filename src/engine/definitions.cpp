#include "engine/definitions.h"

#include <duckdb/function/scalar_macro_function.hpp>
#include <duckdb/function/table_macro_function.hpp>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_data/create_macro_info.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/list.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/parser/tableref/list.hpp>
#include <format>

#include "base/text.h"
#include "engine/sql/json_arrows.h"
#include "engine/write/write_statement.h"
#include "protocol/statements.h"

namespace lochan::engine {

struct Definitions::State {
  std::map<std::string, Parsed> variables;
  std::map<std::string, std::vector<dd::unique_ptr<dd::MacroFunction>>> macros;  // With their overloads.
};

namespace {

using TableSource = dd::unique_ptr<dd::TableRef>;
using MacroArguments = std::map<std::string, Parsed>;

constexpr int macro_depth_max = 50, macro_steps_max = 1'000'000;

[[noreturn]] void refuse_definition(const std::string& message, std::string hint = {}) {
  throw StatementError(message, std::move(hint), 0);
}

// Visits each expression of a query and each source of its rows, inner ones first.
class QueryWalk {
 public:
  QueryWalk() = default;
  QueryWalk(const QueryWalk&) = delete;
  QueryWalk& operator=(const QueryWalk&) = delete;
  virtual ~QueryWalk() = default;

  virtual void expression(Parsed& each) {
    if (each->GetExpressionClass() == dd::ExpressionClass::SUBQUERY)
      subquery(*each->Cast<dd::SubqueryExpression>().Subquery()->node);
    dd::ParsedExpressionIterator::EnumerateChildren(*each, [&](Parsed& child) { expression(child); });
  }

  void query(dd::QueryNode& node) {
    for (auto& entry : node.cte_map.map) query(*entry.second->query_node);
    if (node.type == dd::QueryNodeType::SELECT_NODE) {
      auto& select = node.Cast<dd::SelectNode>();
      source(select.from_table);
      all(select.select_list);
      all(select.groups.group_expressions);
      for (Parsed* clause : {&select.where_clause, &select.having, &select.qualify}) all({clause, 1});
    } else if (node.type == dd::QueryNodeType::SET_OPERATION_NODE) {
      for (auto& child : node.Cast<dd::SetOperationNode>().children) query(*child);
    } else if (node.type == dd::QueryNodeType::RECURSIVE_CTE_NODE) {
      query(*node.Cast<dd::RecursiveCTENode>().left);
      query(*node.Cast<dd::RecursiveCTENode>().right);
    }
    dd::ParsedExpressionIterator::EnumerateQueryNodeModifiers(node, [&](Parsed& key) { expression(key); });
  }

 protected:
  virtual void subquery(dd::QueryNode& node) { query(node); }

  virtual void source(TableSource& each) {
    using enum dd::TableReferenceType;
    if (each->type == SUBQUERY) {
      query(*each->Cast<dd::SubqueryRef>().subquery->node);
    } else if (each->type == JOIN) {
      source(each->Cast<dd::JoinRef>().left);
      source(each->Cast<dd::JoinRef>().right);
      all({&each->Cast<dd::JoinRef>().condition, 1});
    } else if (each->type == EXPRESSION_LIST) {
      for (auto& row : each->Cast<dd::ExpressionListRef>().values) all(row);
    } else if (each->type == TABLE_FUNCTION) {
      dd::ParsedExpressionIterator::EnumerateChildren(*each->Cast<dd::TableFunctionRef>().function,
                                                      [&](Parsed& argument) { expression(argument); });
    } else if (each->type == PIVOT) {
      source(each->Cast<dd::PivotRef>().source);
      all(each->Cast<dd::PivotRef>().aggregates);
      for (dd::PivotColumn& column : each->Cast<dd::PivotRef>().pivots) all(column.pivot_expressions);
    }
  }

 private:
  void all(std::span<Parsed> expressions) {
    for (Parsed& each : expressions) {
      if (each) expression(each);
    }
  }
};

// Those of a lambda, in lower case. None for the JSON operator that looks like one.
std::vector<std::string> lambda_names(const dd::LambdaExpression& lambda) {
  std::string error;
  std::vector<std::string> names;
  for (const auto& each : lambda.ExtractColumnRefExpressions(error))
    names.push_back(lowered(each.get().Cast<dd::ColumnRefExpression>().GetColumnName()));
  return names;
}

void replace_keeping_alias(Parsed& place, Parsed replacement) {
  replacement->SetAlias(place->GetAlias());
  place = std::move(replacement);
}

bool names_column(const dd::ParsedExpression& expression) {
  bool found = expression.HasSubquery();
  dd::ParsedExpressionIterator::VisitExpressionClass(expression, dd::ExpressionClass::COLUMN_REF,
                                                     [&](const auto&) { found = true; });
  return found;
}

// Puts a macro's arguments in place of its parameters. An argument's columns must keep the meaning that they have where
// it is written. So a query in the body gets them through a row of their own, and a lambda's names are made unique.
class Substitution final : public QueryWalk {
 public:
  Substitution(const MacroArguments& arguments, int number)
      : arguments_(arguments), row_name_(std::format("macro_arguments_{}", number)) {}

  void expression(Parsed& each) override {
    if (each->GetExpressionClass() == dd::ExpressionClass::COLUMN_REF) return reference(each);
    if (each->GetExpressionClass() != dd::ExpressionClass::FUNCTION) return QueryWalk::expression(each);
    const std::string name = lowered(each->Cast<dd::FunctionExpression>().FunctionName());
    const bool takes_lambda =
        name.contains("list") || name.contains("array") || name == "apply" || name == "filter" || name == "reduce";
    dd::ParsedExpressionIterator::EnumerateChildren(*each, [&](Parsed& child) {
      const std::size_t outer_count = lambda_names_.size();
      if (child->GetExpressionClass() == dd::ExpressionClass::LAMBDA) {
        const auto& lambda = child->Cast<dd::LambdaExpression>();
        if (takes_lambda || lambda.GetLambdaSyntaxType() == dd::LambdaSyntaxType::LAMBDA_KEYWORD)
          std::ranges::move(lambda_names(lambda), std::back_inserter(lambda_names_));
      }
      expression(child);
      lambda_names_.resize(outer_count);
    });
  }

  void subquery(dd::QueryNode& node) override {
    if (std::exchange(is_in_query_, true)) return query(node);
    query(node);
    is_in_query_ = false;
    if (!carried_.empty()) wrap(node);
  }

 private:
  void reference(Parsed& each) {
    auto& parts = each->Cast<dd::ColumnRefExpression>().ColumnNamesMutable();
    const std::string name = lowered(parts.front());
    if (std::ranges::contains(lambda_names_, name)) {
      parts.front() = dd::Identifier(std::format("{}_{}", name, row_name_));
      return;
    }
    const auto argument = arguments_.find(name);
    if (argument == arguments_.end()) return;
    Parsed value = argument->second->Copy();
    if (is_in_query_ && names_column(*value)) {
      carried_.insert(name);
      value = dd::make_uniq<dd::ColumnRefExpression>(dd::Identifier(name + '_' + row_name_), dd::Identifier(row_name_));
    }
    for (const dd::Identifier& field : parts | std::views::drop(1))
      value = dd::make_uniq<dd::OperatorExpression>(dd::ExpressionType::STRUCT_EXTRACT, std::move(value),
                                                    dd::ConstantExpression::String(spelled(field)));
    replace_keeping_alias(each, std::move(value));
  }

  // The node becomes SELECT body.* FROM (SELECT arguments), (node) AS body.
  void wrap(dd::QueryNode& node) {
    if (node.type != dd::QueryNodeType::SELECT_NODE)
      refuse_definition("A macro whose query is a UNION or the like cannot take a column as an argument.",
                        "Put SELECT * FROM (…) around its query.");
    auto row = dd::make_uniq<dd::SelectNode>();
    row->from_table = dd::make_uniq<dd::EmptyTableRef>();
    for (const std::string& name : std::exchange(carried_, {})) {
      row->select_list.push_back(arguments_.at(name)->Copy());
      row->select_list.back()->SetAlias(dd::Identifier(name + '_' + row_name_));
    }
    auto both = dd::make_uniq<dd::JoinRef>(dd::JoinRefType::CROSS);
    both->left = dd::make_uniq<dd::SubqueryRef>(statement_of(std::move(row)), dd::Identifier(row_name_));
    both->right = dd::make_uniq<dd::SubqueryRef>(statement_of(node.Copy()), "body");
    auto& select = node.Cast<dd::SelectNode>();
    select.cte_map.map.clear();
    select.modifiers.clear();
    select.groups = {};
    select.where_clause = nullptr;
    select.having = nullptr;
    select.qualify = nullptr;
    select.sample = nullptr;
    select.aggregate_handling = dd::AggregateHandling::STANDARD_HANDLING;
    select.select_list.clear();
    select.select_list.push_back(dd::make_uniq<dd::StarExpression>(dd::Identifier("body")));
    select.from_table = std::move(both);
  }

  const MacroArguments& arguments_;
  std::string row_name_;
  std::vector<std::string> lambda_names_;
  std::set<std::string> carried_;
  bool is_in_query_ = false;
};

// Absent if the call does not fit the macro's parameters.
std::optional<MacroArguments> arguments_for(const dd::MacroFunction& macro, const dd::FunctionExpression& call) {
  std::vector<std::string> names;
  for (const Parsed& each : macro.parameters)
    names.push_back(lowered(each->Cast<dd::ColumnRefExpression>().GetColumnName()));
  MacroArguments arguments;
  for (const auto& [place, given] : std::views::enumerate(call.GetArguments())) {
    const std::string name = given.HasName() ? lowered(given.GetName()) : place < std::ssize(names) ? names[place] : "";
    if (!std::ranges::contains(names, name) || !arguments.try_emplace(name, given.GetExpression().Copy()).second)
      return std::nullopt;
  }
  for (const auto& [name, value] : macro.default_parameters) arguments.try_emplace(lowered(name), value->Copy());
  if (arguments.size() != names.size()) return std::nullopt;
  for (const auto& [name, type] : std::views::zip(names, macro.types)) {
    arguments[name]->ClearAlias();
    if (type.id() != dd::LogicalTypeId::UNKNOWN)
      arguments[name] = dd::make_uniq<dd::CastExpression>(type, std::move(arguments[name]));
  }
  return arguments;
}

class Expansion final : public QueryWalk {
 public:
  Expansion(const Definitions::State& state, std::string_view sql) : state_(state), sql_(sql) {}

  void expression(Parsed& each) override {
    if (++steps_ > macro_steps_max)
      refuse_definition("The query's macros grow too large.", "Make a part of it an asset.");
    if (depth_ == 0) mend_json_arrows(sql_, each);
    if (each->GetExpressionClass() == dd::ExpressionClass::PARAMETER) return variable(each);
    QueryWalk::expression(each);
    if (each->GetExpressionClass() != dd::ExpressionClass::FUNCTION) return;
    const auto& call = each->Cast<dd::FunctionExpression>();
    expand(call, dd::MacroType::SCALAR_MACRO, [&](const dd::MacroFunction& macro, Substitution& substitution) {
      Parsed body = macro.Cast<dd::ScalarMacroFunction>().expression->Copy();
      expression(body);
      substitution.expression(body);
      steps_ += static_cast<int>(body->ToString().size() / 10);
      replace_keeping_alias(each, std::move(body));
    });
  }

  bool has_changed = false;

 private:
  void source(TableSource& each) override {
    QueryWalk::source(each);
    if (each->type != dd::TableReferenceType::TABLE_FUNCTION) return;
    const auto& function = each->Cast<dd::TableFunctionRef>();
    if (function.function->GetExpressionClass() != dd::ExpressionClass::FUNCTION) return;
    const auto& call = function.function->Cast<dd::FunctionExpression>();
    expand(call, dd::MacroType::TABLE_MACRO, [&](const dd::MacroFunction& macro, Substitution& substitution) {
      if (function.with_ordinality == dd::OrdinalityType::WITH_ORDINALITY)
        refuse_definition("A macro takes no WITH ORDINALITY.", "Use row_number().");
      auto body = macro.Cast<dd::TableMacroFunction>().query_node->Copy();
      query(*body);
      substitution.subquery(*body);
      auto rows = dd::make_uniq<dd::SubqueryRef>(statement_of(std::move(body)),
                                                 each->alias.empty() ? call.FunctionName() : each->alias);
      rows->column_name_alias = each->column_name_alias;
      rows->sample = std::move(each->sample);
      each = std::move(rows);
    });
  }

  void variable(Parsed& each) {
    const std::string name = lowered(each->Cast<dd::ParameterExpression>().Identifier());
    const auto found = state_.variables.find(name);
    if (found == state_.variables.end()) {
      const auto names = state_.variables | std::views::keys | std::ranges::to<std::vector>();
      const std::string nearest = suggestion(name, names);
      refuse_definition(std::format("There is no variable ${}.", name),
                        nearest.empty() ? "Declare it under 'vars' in lochan.yaml." : nearest);
    }
    Parsed value = found->second->Copy();
    // A bare number would be a column's place in ORDER BY or GROUP BY.
    if (value->GetExpressionClass() == dd::ExpressionClass::CONSTANT &&
        value->Cast<dd::ConstantExpression>().GetLiteral().kind == dd::LiteralKind::INTEGER)
      value = std::move(sql_parser().ParseExpressionList(std::format("0 + {}", value->ToString())).front());
    replace_keeping_alias(each, std::move(value));
    has_changed = true;
  }

  template <typename Replace>
  void expand(const dd::FunctionExpression& call, dd::MacroType type, const Replace& replace) {
    const std::string name = lowered(call.FunctionName());
    const auto overloads = state_.macros.find(name);
    if (overloads == state_.macros.end() || call.IsOperator()) return;
    const bool has_clauses = call.Distinct() || call.Filter() || (call.OrderBy() && !call.OrderBy()->orders.empty());
    if (has_clauses || !namespace_of(call.GetQualifiedName()).empty())
      refuse_definition(std::format("The macro {} takes only arguments.", name),
                        std::format("Write {}(…), with no dot before it, DISTINCT, ORDER BY or FILTER.", name));
    for (const auto& macro : overloads->second) {
      auto arguments = macro->type == type ? arguments_for(*macro, call) : std::nullopt;
      if (!arguments) continue;
      if (++depth_ > macro_depth_max)
        refuse_definition(std::format("The macro {} calls itself, or nests too deeply.", name));
      for (const auto& [parameter, value] : macro->default_parameters) expression(arguments->at(lowered(parameter)));
      Substitution substitution(*arguments, ++calls_);
      replace(*macro, substitution);
      --depth_;
      has_changed = true;
      return;
    }
    const std::string definition = overloads->second.front()->ToSQL();
    refuse_definition(
        std::format("That call does not fit the macro {}{}.", name, definition.substr(0, definition.find(") AS") + 1)),
        "Give each parameter a value, and use a TABLE macro only in FROM.");
  }

  const Definitions::State& state_;
  std::string_view sql_;
  int depth_ = 0, steps_ = 0, calls_ = 0;
};

class ArrowMending final : public QueryWalk {
 public:
  explicit ArrowMending(std::string_view sql) : sql_(sql) {}

  void expression(Parsed& each) override {
    mend_json_arrows(sql_, each);
    QueryWalk::expression(each);
  }

 private:
  std::string_view sql_;
};

// The parser puts a query around VALUES each time that it reads them.
class ValuesUnwrapping final : public QueryWalk {
  void source(TableSource& each) override {
    QueryWalk::source(each);
    if (each->type != dd::TableReferenceType::SUBQUERY || each->alias != "valueslist" ||
        !each->column_name_alias.empty())
      return;
    dd::QueryNode& inner = *each->Cast<dd::SubqueryRef>().subquery->node;
    if (inner.type != dd::QueryNodeType::SELECT_NODE) return;
    auto& select = inner.Cast<dd::SelectNode>();
    const bool is_bare = select.modifiers.empty() && select.cte_map.map.empty() && !each->sample;
    if (is_bare && select.from_table->type == dd::TableReferenceType::EXPRESSION_LIST)
      each = std::move(select.from_table);
  }
};

std::string as_read_back(const std::string& query) {
  const auto statement = parse_one(query);
  ValuesUnwrapping().query(*statement->Cast<dd::SelectStatement>().node);
  return statement->ToString();
}

}  // namespace

Definitions::Definitions(const std::map<std::string, std::string>& variables) : state_(std::make_unique<State>()) {
  for (const auto& [name, literal] : variables) state_->variables[to_lower(name)] = parse_expression(literal);
}

Definitions::~Definitions() = default;

void Definitions::add_macros(std::string_view sql) {
  std::size_t offset = 0;
  for (const protocol::Statement& each : protocol::split_statements(sql)) {
    offset = sql.find(each.sql, offset);
    const int line = 1 + static_cast<int>(std::ranges::count(sql.substr(0, offset + each.tokens.front().offset), '\n'));
    // With its lines in place, for the parser's messages.
    const std::string text = std::string(std::ranges::count(sql.substr(0, offset), '\n'), '\n') + each.sql;
    const auto statement = parse_one(text);
    const auto* info = statement->type == dd::StatementType::CREATE_STATEMENT
                           ? dynamic_cast<dd::CreateMacroInfo*>(statement->Cast<dd::CreateStatement>().info.get())
                           : nullptr;
    if (info == nullptr || !namespace_of(info->GetQualifiedName()).empty())
      throw StatementError("A file of macros holds only CREATE MACRO, with names that have no namespace.", {}, line);
    const std::string name = lowered(info->GetQualifiedName().Name());
    const auto [known, is_new] = state_->macros.try_emplace(name);
    if (!is_new) throw StatementError(std::format("The macro {} is defined twice.", name), "Rename one.", line);
    for (const auto& macro : info->macros) {
      if (std::ranges::contains(known->second, macro->parameters.size(),
                                [](const auto& other) { return other->parameters.size(); }))
        throw StatementError(std::format("The forms of the macro {} must differ in their number of parameters.", name),
                             {}, line);
      dd::MacroFunction& own = *known->second.emplace_back(macro->Copy());
      ArrowMending mending(text);
      own.type == dd::MacroType::SCALAR_MACRO ? mending.expression(own.Cast<dd::ScalarMacroFunction>().expression)
                                              : mending.query(*own.Cast<dd::TableMacroFunction>().query_node);
    }
  }
}

std::string Definitions::expanded(const std::string& query) const {
  const std::string lower = to_lower(query);
  const auto is_named = [&](const auto& macro) { return lower.contains(macro.first); };
  if (!query.contains('$') && std::ranges::none_of(state_->macros, is_named)) return query;
  const auto statement = parse_one(query);
  if (statement->type != dd::StatementType::SELECT_STATEMENT) return query;
  Expansion expansion(*state_, query);
  expansion.query(*statement->Cast<dd::SelectStatement>().node);
  if (!expansion.has_changed) return query;
  // The parser may spell the tree's text otherwise once, but must then read it back as it is.
  std::string text = as_read_back(statement->ToString());
  if (as_read_back(text) != text)
    refuse_definition("The query cannot be written again with its variables and macros.", "Write it more plainly.");
  return text;
}

}  // namespace lochan::engine
