#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/parser/query_node/delete_query_node.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/query_node/merge_query_node.hpp>
#include <duckdb/parser/query_node/update_query_node.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/parser/statement/delete_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/merge_into_statement.hpp>
#include <duckdb/parser/statement/update_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/emptytableref.hpp>
#include <duckdb/parser/tableref/expressionlistref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <unordered_map>

#include "base/text.h"
#include "engine/lineage/traced_plan.h"
#include "engine/postgres/client.h"
#include "engine/scan/file_scan.h"
#include "engine/write/write_statement.h"

// Turns INSERT, UPDATE, DELETE, MERGE and CREATE TABLE AS into the query that computes their effect.
namespace lochan::engine {
namespace {

using Names = dd::vector<std::string>;
using Source = dd::unique_ptr<dd::TableRef>;
using Node = dd::unique_ptr<dd::SelectNode>;
using When = dd::MergeActionCondition;

constexpr const char* presence_column = "__lochan_present";

Parsed constant(const dd::Value& value) { return dd::ConstantExpression::FromValue(value); }

Parsed column_in(Names table, const std::string& column) {
  table.push_back(column);
  return dd::make_uniq<dd::ColumnRefExpression>(dd::StringsToIdentifiers(table));
}

Parsed is_null(Parsed value, bool wanted) {
  return dd::make_uniq<dd::OperatorExpression>(
      wanted ? dd::ExpressionType::OPERATOR_IS_NULL : dd::ExpressionType::OPERATOR_IS_NOT_NULL, std::move(value));
}

Parsed both(Parsed first, Parsed second) {
  if (!first || !second) return first ? std::move(first) : std::move(second);
  return dd::make_uniq<dd::ConjunctionExpression>(dd::ExpressionType::CONJUNCTION_AND, std::move(first),
                                                  std::move(second));
}

// What a column reference needs in front to mean this source and no other.
Names qualifier_of(const dd::TableRef& source) {
  if (!source.alias.empty()) return {spelled(source.alias)};
  const auto& table = source.Cast<dd::BaseTableRef>();
  const std::string path = namespace_of(table.GetQualifiedName());
  return path.empty() ? Names{spelled(table.Table())} : Names{path, spelled(table.Table())};
}

Node all_of(Source source) {
  auto node = dd::make_uniq<dd::SelectNode>();
  node->select_list.push_back(dd::make_uniq<dd::StarExpression>());
  node->from_table = std::move(source);
  return node;
}

dd::unique_ptr<dd::JoinRef> joined(Source left, Source right, dd::JoinRefType kind) {
  auto join = dd::make_uniq<dd::JoinRef>(kind);
  join->left = std::move(left);
  join->right = std::move(right);
  return join;
}

// So that a name which both sides of a MERGE have means the only side that a clause can see.
void qualify(Parsed& expression, const Names& table, const Names& columns) {
  if (!expression) return;
  if (expression->GetExpressionClass() == dd::ExpressionClass::COLUMN_REF) {
    auto& parts = expression->Cast<dd::ColumnRefExpression>().ColumnNamesMutable();
    if (parts.size() == 1 && std::ranges::contains(columns, lowered(parts.front()), to_lower)) {
      const auto qualifier = dd::StringsToIdentifiers(table);
      parts.insert(parts.begin(), qualifier.begin(), qualifier.end());
    }
  } else if (expression->GetExpressionClass() != dd::ExpressionClass::LAMBDA) {
    dd::ParsedExpressionIterator::EnumerateChildren(*expression,
                                                    [&](Parsed& child) { qualify(child, table, columns); });
  }
}

// The query computes a clause's condition once for each column, and all must agree.
void require_repeatable(std::string_view sql, const dd::ParsedExpression& condition) {
  dd::SelectNode alone;
  alone.from_table = dd::make_uniq<dd::EmptyTableRef>();
  alone.select_list.push_back(condition.Copy());
  StatementFacts facts;
  inspect(sql, alone, facts);
  if (!facts.draws_random_values && !facts.is_sampled) return;
  throw Error(ErrorKind::invalid, "A WHEN condition of MERGE cannot draw random values.", "Draw them in the source.");
}

class ChangeQuery {
 public:
  ChangeQuery(SessionState& session, std::string_view sql, const iceberg::Schema& target)
      : session_(session), sql_(sql), fields_(target.fields) {
    for (const iceberg::Field& field : fields_) {
      places_.emplace(to_lower(field.name), columns_.size());
      columns_.push_back(field.name);
    }
    pg::Client& client = pg::Client::of(session.context());
    client.target_columns = columns_;
    assigns_as_postgres_ = client.assigns_as_postgres;
  }

  std::unique_ptr<Chunks> start() { return run(translate()); }

  TracedQuery trace() {
    Node node = translate();
    if (!added_rows_) return lineage::trace_statement(session_, checked(std::move(node)));
    TracedQuery traced;
    for (auto& [rows, sources] : *added_rows_) {
      TracedQuery part = lineage::trace_statement(session_, checked(std::move(rows)), sources);
      std::ranges::move(part.sources, std::back_inserter(traced.sources));
    }
    return traced;
  }

 private:
  Node translate() {
    const auto statement = parse_one(sql_);
    switch (statement->type) {
      case dd::StatementType::INSERT_STATEMENT:
        return of_insert(*statement->Cast<dd::InsertStatement>().node);
      case dd::StatementType::UPDATE_STATEMENT:
        return of_update(*statement->Cast<dd::UpdateStatement>().node);
      case dd::StatementType::DELETE_STATEMENT:
        return of_delete(*statement->Cast<dd::DeleteStatement>().node);
      case dd::StatementType::MERGE_INTO_STATEMENT:
        return of_merge(*statement->Cast<dd::MergeIntoStatement>().node);
      default:
        return of_create(statement->Cast<dd::CreateStatement>().info->Cast<dd::CreateTableInfo>());
    }
  }

  // An assignment casts as its dialect does. No column has a default, so DEFAULT is NULL.
  [[nodiscard]] Parsed assigned(const iceberg::Field& column, Parsed value) const {
    const auto cast = [&](Parsed given) {
      return dd::make_uniq<dd::CastExpression>(duckdb_type(column.type), std::move(given));
    };
    if (!value || value->GetExpressionClass() == dd::ExpressionClass::DEFAULT) {
      value = constant(dd::Value());
    } else if (assigns_as_postgres_) {
      dd::vector<Parsed> arguments;
      arguments.push_back(constant(dd::Value("assign")));
      arguments.push_back(std::move(value));
      arguments.push_back(cast(constant(dd::Value())));
      value = dd::make_uniq<dd::FunctionExpression>("pg", std::move(arguments));
    }
    value = cast(std::move(value));
    value->SetAlias(dd::Identifier(column.name));
    return value;
  }

  // What one clause of a MERGE does to the rows that reach it.
  struct Branch {
    Parsed condition;
    Parsed acts;  // False for DO NOTHING.
    bool adds_row = false, inserts = false;
    std::vector<Parsed> values;  // One for each column, if it does.
  };

  std::unique_ptr<Chunks> run(Node node) { return start_query(session_, checked(std::move(node))); }

  dd::unique_ptr<dd::SelectStatement> checked(Node node) {
    node->cte_map = common_tables_.Copy();
    StatementFacts unused;
    inspect(sql_, *node, unused);
    auto statement = statement_of(std::move(node));
    statement->query = sql_;
    return statement;
  }

  void note_added_rows(dd::TableRef& from, const Parsed& condition, std::span<const Parsed> values,
                       lineage::Sources sources = lineage::Sources::of_values) {
    const Node& rows = added_rows_->emplace_back(dd::make_uniq<dd::SelectNode>(), sources).first;
    for (const Parsed& value : values) rows->select_list.push_back(value->Copy());
    rows->from_table = from.Copy();
    if (condition) rows->where_clause = condition->Copy();
  }

  [[nodiscard]] std::vector<idx_t> positions_of(const Names& names, idx_t value_count) const {
    if (names.size() != value_count) {
      throw Error(ErrorKind::invalid,
                  std::format("There are {} for {}.", counted(static_cast<std::int64_t>(value_count), "value"),
                              counted(std::ssize(names), "column")),
                  std::format("Give one for each of {}, or name the columns.", join(names, ", ")));
    }
    std::vector<idx_t> positions;
    std::vector<bool> is_given(columns_.size());
    for (const std::string& name : names) {
      const auto place = places_.find(to_lower(name));
      if (place == places_.end()) {
        throw Error(ErrorKind::invalid, std::format("The table has no column {}.", excerpt(name)),
                    suggestion(name, columns_));
      }
      if (is_given[place->second])
        throw Error(ErrorKind::invalid, std::format("The column {} is given twice.", excerpt(name)));
      is_given[place->second] = true;
      positions.push_back(place->second);
    }
    return positions;
  }

  // A value for every column. One that is not named keeps its value in `old`, or is NULL if there is no old row.
  [[nodiscard]] std::vector<Parsed> row_of(const Names& names, dd::vector<Parsed> given, const Names& old = {}) const {
    std::vector<Parsed> values(fields_.size());
    const auto positions = positions_of(names, given.size());
    for (idx_t i = 0; i < given.size(); ++i) values[positions[i]] = std::move(given[i]);
    for (idx_t i = 0; i < values.size(); ++i) {
      values[i] = assigned(fields_[i], values[i] || old.empty() ? std::move(values[i]) : column_in(old, columns_[i]));
    }
    return values;
  }

  static Node changes_to(const Names& target, Parsed adds_row, std::vector<Parsed> values) {
    auto node = dd::make_uniq<dd::SelectNode>();
    node->select_list.push_back(column_in(target, file_column));
    node->select_list.push_back(column_in(target, position_column));
    node->select_list.push_back(std::move(adds_row));
    std::ranges::move(values, std::back_inserter(node->select_list));
    return node;
  }

  static Node of_create(dd::CreateTableInfo& info) {
    auto source = dd::make_uniq<dd::SubqueryRef>(std::move(info.query), "source");
    source->column_name_alias = dd::StringsToIdentifiers(info.columns.GetColumnNames());
    return all_of(std::move(source));
  }

  Node of_insert(dd::InsertQueryNode& insert) {
    common_tables_ = std::move(insert.cte_map);
    Names names = insert.columns.empty() ? columns_ : spelled(insert.columns);
    // PostgreSQL lets the last columns be left out.
    const auto shorten = [&](idx_t count) {
      if (assigns_as_postgres_ && insert.columns.empty()) names.resize(std::min(names.size(), count));
    };
    // Cast one by one, or each column of VALUES would need one type for all its rows.
    if (auto list = insert.GetValuesList()) {
      shorten(list->values.front().size());
      for (auto& row : list->values) {
        const auto positions = positions_of(names, row.size());
        for (idx_t i = 0; i < row.size(); ++i) row[i] = assigned(fields_[positions[i]], std::move(row[i]));
      }
    }
    Source source = dd::make_uniq<dd::SubqueryRef>(std::move(insert.select_statement), "source");
    const Names given = run(all_of(source->Copy()))->names;
    shorten(given.size());
    if (insert.column_order == dd::InsertColumnOrder::INSERT_BY_NAME) names = given;
    auto node = dd::make_uniq<dd::SelectNode>();
    std::ranges::move(row_of(names, columns_in({"source"}, given)), std::back_inserter(node->select_list));
    node->from_table = std::move(source);
    return node;
  }

  Node of_update(dd::UpdateQueryNode& update) {
    common_tables_ = std::move(update.cte_map);
    const Names target = qualifier_of(*update.table);
    Node node = changes_to(target, constant(dd::Value::BOOLEAN(true)),
                           row_of(spelled(update.set_info->columns), std::move(update.set_info->expressions), target));
    node->from_table = std::move(update.table);
    if (update.from_table)
      node->from_table = joined(std::move(node->from_table), std::move(update.from_table), dd::JoinRefType::CROSS);
    node->where_clause = std::move(update.set_info->condition);
    added_rows_.emplace();
    note_added_rows(*node->from_table, node->where_clause, std::span(node->select_list).last(fields_.size()));
    return node;
  }

  Node of_delete(dd::DeleteQueryNode& removal) {
    common_tables_ = std::move(removal.cte_map);
    Node node = changes_to(qualifier_of(*removal.table), constant(dd::Value::BOOLEAN(false)), {});
    node->from_table = std::move(removal.table);
    for (Source& other : removal.using_clauses) {
      node->from_table = joined(std::move(node->from_table), std::move(other), dd::JoinRefType::CROSS);
    }
    node->where_clause = std::move(removal.condition);
    added_rows_.emplace();
    return node;
  }

  static dd::vector<Parsed> columns_in(const Names& table, const Names& columns) {
    dd::vector<Parsed> references;
    for (const std::string& column : columns) references.push_back(column_in(table, column));
    return references;
  }

  Branch branch_of(dd::MergeIntoAction& action, When when, const Names& target, const Names& source,
                   const Names& given) const {
    const auto narrow = [&](Parsed& expression) {
      if (when == When::WHEN_NOT_MATCHED_BY_TARGET) qualify(expression, source, given);
      if (when == When::WHEN_NOT_MATCHED_BY_SOURCE) qualify(expression, target, columns_);
    };
    if (action.condition) require_repeatable(sql_, *action.condition);
    narrow(action.condition);
    std::ranges::for_each(action.expressions, narrow);
    if (action.update_info) std::ranges::for_each(action.update_info->expressions, narrow);

    using Does = dd::MergeActionType;
    Branch branch{.condition = std::move(action.condition),
                  .acts = constant(dd::Value::BOOLEAN(action.action_type != Does::MERGE_DO_NOTHING)),
                  .adds_row = action.action_type == Does::MERGE_UPDATE || action.action_type == Does::MERGE_INSERT,
                  .inserts = action.action_type == Does::MERGE_INSERT};
    const Names& implied = action.column_order == dd::InsertColumnOrder::INSERT_BY_NAME ? given : columns_;
    if (action.update_info) {
      branch.values = row_of(spelled(action.update_info->columns), std::move(action.update_info->expressions), target);
    } else if (action.action_type == Does::MERGE_UPDATE) {
      branch.values = row_of(implied, columns_in(source, given), target);
    } else if (action.action_type == Does::MERGE_INSERT) {
      if (action.expressions.empty() && !action.default_values) action.expressions = columns_in(source, given);
      const Names named =
          action.insert_columns.empty() && !action.default_values ? implied : spelled(action.insert_columns);
      branch.values = row_of(named, std::move(action.expressions));
    } else if (action.action_type == Does::MERGE_ERROR) {
      action.expressions.insert(action.expressions.begin(),
                                constant(dd::Value("A row reached the ERROR clause of MERGE. ")));
      dd::vector<Parsed> message;
      message.push_back(dd::make_uniq<dd::FunctionExpression>("concat", std::move(action.expressions)));
      branch.acts = dd::make_uniq<dd::FunctionExpression>("error", std::move(message));
    }
    return branch;
  }

  // CASE over the branches, with `otherwise` for the rows that reach none.
  template <typename Result>
  static Parsed by_branch(const std::vector<Branch>& branches, const Result& result, Parsed otherwise) {
    auto choice = dd::make_uniq<dd::CaseExpression>();
    for (const Branch& branch : branches)
      choice->CaseChecksMutable().push_back({branch.condition->Copy(), result(branch)});
    choice->ElseMutable() = std::move(otherwise);
    return choice;
  }

  // For each column, whether the rows have one of its name and type.
  [[nodiscard]] std::vector<bool> columns_typed_alike(const Chunks& rows) const {
    std::vector<bool> is_alike(fields_.size());
    for (idx_t i = rows.names.size(); i-- > 0;) {  // A repeated name means its first column.
      if (const auto place = places_.find(to_lower(rows.names[i])); place != places_.end())
        is_alike[place->second] = rows.types[i] == duckdb_type(fields_[place->second].type);
    }
    return is_alike;
  }

  Node of_merge(dd::MergeQueryNode& merge) {
    common_tables_ = std::move(merge.cte_map);
    const bool sees_unmatched_targets = merge.actions.contains(When::WHEN_NOT_MATCHED_BY_SOURCE);
    const bool sees_unmatched_sources = merge.actions.contains(When::WHEN_NOT_MATCHED_BY_TARGET);
    auto source_rows = run(all_of(merge.source->Copy()));
    const Names given = source_rows->names;
    const std::vector<bool> has_same_type = columns_typed_alike(*std::exchange(source_rows, nullptr));
    const bool has_name = !merge.source->alias.empty() || merge.source->type == dd::TableReferenceType::BASE_TABLE;
    if (sees_unmatched_targets || !has_name) {
      const std::string alias = has_name ? qualifier_of(*merge.source).back() : "source";
      Node marked = all_of(std::move(merge.source));
      marked->select_list.push_back(constant(dd::Value::BOOLEAN(true)));
      marked->select_list.back()->SetAlias(presence_column);
      merge.source = dd::make_uniq<dd::SubqueryRef>(statement_of(std::move(marked)), dd::Identifier(alias));
    }
    const Names target = qualifier_of(*merge.target);
    const Names source = qualifier_of(*merge.source);

    std::vector<Branch> branches;
    for (auto& [when, actions] : merge.actions) {
      for (auto& action : actions) {
        Branch& branch = branches.emplace_back(branch_of(*action, when, target, source, given));
        Parsed reaches = is_null(column_in(target, position_column), when == When::WHEN_NOT_MATCHED_BY_TARGET);
        if (sees_unmatched_targets) {
          reaches = both(std::move(reaches),
                         is_null(column_in(source, presence_column), when == When::WHEN_NOT_MATCHED_BY_SOURCE));
        }
        branch.condition = both(std::move(reaches), std::move(branch.condition));
      }
    }
    const auto no = [] { return constant(dd::Value::BOOLEAN(false)); };
    const auto adds_row = [](const Branch& branch) { return constant(dd::Value::BOOLEAN(branch.adds_row)); };
    const bool adds_rows = std::ranges::contains(branches, true, &Branch::adds_row);
    // DuckDB plans a CASE for each column in quadratic time, above all if its results are equal, since their hashes
    // then cancel out. A plain copy cannot fail, so it needs none to keep it from the rows that add nothing.
    std::vector<Parsed> values;
    for (idx_t i = 0; i < fields_.size(); ++i) {
      const auto is_from = [&](const Names& table) {
        const Parsed copy = assigned(fields_[i], column_in(table, columns_[i]));
        return std::ranges::all_of(branches,
                                   [&](const Branch& each) { return !each.adds_row || each.values[i]->Equals(*copy); });
      };
      const auto value = [&](const Branch& branch) {
        return branch.adds_row ? branch.values[i]->Copy() : constant(dd::Value());
      };
      if (adds_rows && has_same_type[i] && is_from(source)) {
        values.push_back(assigned(fields_[i], column_in(source, columns_[i])));
      } else if (adds_rows && is_from(target)) {
        values.push_back(assigned(fields_[i], column_in(target, columns_[i])));
      } else {
        values.push_back(assigned(fields_[i], by_branch(branches, value, constant(dd::Value()))));
      }
    }
    Node node = changes_to(target, by_branch(branches, adds_row, no()), std::move(values));
    node->where_clause = by_branch(branches, [](const Branch& branch) { return branch.acts->Copy(); }, no());

    auto join = joined(std::move(merge.source), std::move(merge.target), dd::JoinRefType::REGULAR);
    join->condition = std::move(merge.join_condition);
    join->using_columns = merge.using_columns;
    added_rows_.emplace();
    for (const Branch& branch : branches) {
      if (branch.inserts) {
        note_added_rows(*join->left, nullptr, branch.values, lineage::Sources::all);
      } else if (branch.adds_row) {
        note_added_rows(*join, nullptr, branch.values);
      }
    }
    join->type = sees_unmatched_sources ? dd::JoinType::LEFT : dd::JoinType::INNER;
    if (sees_unmatched_targets) join->type = sees_unmatched_sources ? dd::JoinType::OUTER : dd::JoinType::RIGHT;
    node->from_table = std::move(join);
    return node;
  }

  SessionState& session_;
  bool assigns_as_postgres_ = false;
  std::string_view sql_;
  const std::vector<iceberg::Field>& fields_;
  Names columns_;
  std::unordered_map<std::string, idx_t> places_;  // Of those, by their names in lower case.
  dd::CommonTableExpressionMap common_tables_;
  // For lineage: a query for each way in which an UPDATE, DELETE or MERGE adds rows.
  std::optional<std::vector<std::pair<Node, lineage::Sources>>> added_rows_;
};

}  // namespace

std::unique_ptr<Rows> Session::query_for_write(std::string_view sql, const iceberg::Schema& target) {
  return state_->guard([&] { return ChangeQuery(*state_, sql, target).start(); });
}

TracedQuery trace_write(Session& session, std::string_view sql, const iceberg::Schema& target) {
  return session.state().guard([&] { return ChangeQuery(session.state(), sql, target).trace(); });
}

}  // namespace lochan::engine
