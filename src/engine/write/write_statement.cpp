#include "engine/write/write_statement.h"

#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/expression/function_expression.hpp>
#include <duckdb/parser/parsed_data/alter_table_info.hpp>
#include <duckdb/parser/parsed_data/comment_on_column_info.hpp>
#include <duckdb/parser/parsed_data/create_table_info.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/query_node/delete_query_node.hpp>
#include <duckdb/parser/query_node/insert_query_node.hpp>
#include <duckdb/parser/query_node/merge_query_node.hpp>
#include <duckdb/parser/query_node/update_query_node.hpp>
#include <duckdb/parser/statement/alter_statement.hpp>
#include <duckdb/parser/statement/create_statement.hpp>
#include <duckdb/parser/statement/delete_statement.hpp>
#include <duckdb/parser/statement/drop_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/merge_into_statement.hpp>
#include <duckdb/parser/statement/update_statement.hpp>
#include <duckdb/parser/tableref/basetableref.hpp>
#include <duckdb/parser/tableref/emptytableref.hpp>
#include <duckdb/parser/tableref/joinref.hpp>
#include <duckdb/parser/tableref/subqueryref.hpp>
#include <set>

#include "base/text.h"
#include "engine/column_lineage.h"
#include "engine/duck/state.h"
#include "engine/duck/types.h"
#include "protocol/statements.h"

namespace lochan::engine {
namespace {

using Verb = WriteFacts::Verb;
using Alteration = iceberg::Alteration;
using dd::AlterTableType;

void refuse_if(bool is_used, std::string_view what, std::string hint = {}) {
  if (is_used) throw StatementError(std::format("{} is not supported.", what), std::move(hint), 0);
}

// A query that holds every table and expression of a statement, only to be inspected.
class Parts {
 public:
  Parts() { node_.from_table = dd::make_uniq<dd::EmptyTableRef>(); }

  template <typename Statement>
  void add_common(Statement& statement) {
    refuse_if(!statement.returning_list.empty(), "RETURNING", "Query the table afterwards.");
    node_.cte_map = std::move(statement.cte_map);
  }

  void add(Parsed& expression) {
    if (expression) node_.select_list.push_back(std::move(expression));
  }

  void add(dd::unique_ptr<dd::TableRef> source) {
    if (!source) return;
    auto join = dd::make_uniq<dd::JoinRef>(dd::JoinRefType::CROSS);
    join->left = std::move(node_.from_table);
    join->right = std::move(source);
    node_.from_table = std::move(join);
  }

  void add(dd::unique_ptr<dd::UpdateSetInfo>& assignments) {
    if (!assignments) return;
    add(assignments->condition);
    for (Parsed& expression : assignments->expressions) add(expression);
  }

  TableName add_target(dd::unique_ptr<dd::TableRef> target) {
    refuse_if(target->type != dd::TableReferenceType::BASE_TABLE || target->Cast<dd::BaseTableRef>().at_clause,
              "Changing anything but a table as it is now");
    const auto& table = target->Cast<dd::BaseTableRef>();
    TableName name = table_name(table.GetQualifiedName());
    add(std::move(target));
    return name;
  }

  dd::QueryNode& query() { return node_; }

 private:
  dd::SelectNode node_;
};

// DuckDB would quote a function's name, as in "day"(ts).
std::vector<std::string> terms_of(const dd::vector<Parsed>& keys) {
  std::vector<std::string> terms;
  for (const Parsed& key : keys) {
    if (key->GetExpressionClass() != dd::ExpressionClass::FUNCTION) {
      terms.push_back(key->ToString());
      continue;
    }
    const auto& call = key->Cast<dd::FunctionExpression>();
    dd::vector<Parsed> arguments;
    for (const dd::FunctionArgument& argument : call.GetArguments())
      arguments.push_back(argument.GetExpression().Copy());
    terms.push_back(std::format("{}({})", spelled(call.FunctionName()), join(terms_of(arguments), ", ")));
  }
  return terms;
}

TableName schema_name(const dd::QualifiedName& name) {
  dd::vector<std::string> parts = spelled(name.Path());
  std::erase(parts, "");
  return {.namespace_path = join(parts, ".")};
}

// A view keeps its query as it was written.
std::string query_of_view(std::string_view sql, const dd::CreateViewInfo& view) {
  const protocol::Statement statement = protocol::split_statements(sql).front();
  std::size_t place = 0;
  while (place < statement.tokens.size() && !statement.has(place, "as")) ++place;
  std::string query(trim(statement.sql.substr(statement.tokens.at(place).end)));
  if (view.aliases.empty()) return query;
  const auto names = spelled(view.aliases) | std::views::transform(sql_identifier) | std::ranges::to<std::vector>();
  return std::format("SELECT * FROM ({}\n) AS source ({})", query, join(names, ", "));
}

WriteFacts drop_facts(const dd::DropInfo& info) {
  using enum dd::CatalogType;
  refuse_if(info.type != TABLE_ENTRY && info.type != VIEW_ENTRY && info.type != SCHEMA_ENTRY,
            "Dropping anything but a table, view or schema");
  return {.verb = info.type == SCHEMA_ENTRY ? Verb::drop_schema
                  : info.type == VIEW_ENTRY ? Verb::drop_view
                                            : Verb::drop_table,
          .target = (info.type == SCHEMA_ENTRY ? schema_name : table_name)(info.GetQualifiedName()),
          .is_conditional = info.if_not_found == dd::OnEntryNotFound::RETURN_NULL,
          .cascades = info.cascade};
}

WriteFacts creation_facts(std::string_view sql, dd::CreateInfo& created, Parts& parts) {
  const bool is_conditional = created.on_conflict == dd::OnCreateConflict::IGNORE_ON_CONFLICT;
  const bool may_replace = created.on_conflict == dd::OnCreateConflict::REPLACE_ON_CONFLICT;
  if (created.type == dd::CatalogType::SCHEMA_ENTRY) {
    refuse_if(may_replace, "Replacing a schema");
    return {.verb = Verb::create_schema,
            .target = schema_name(created.GetQualifiedName()),
            .is_conditional = is_conditional};
  }
  if (created.type == dd::CatalogType::VIEW_ENTRY) {
    return {.verb = Verb::create_view,
            .target = table_name(created.GetQualifiedName()),
            .is_conditional = is_conditional,
            .may_replace = may_replace,
            .is_temporary = created.temporary,
            .view_sql = query_of_view(sql, created.Cast<dd::CreateViewInfo>())};
  }
  refuse_if(created.type != dd::CatalogType::TABLE_ENTRY, "Creating anything but a table, view or schema");
  auto& info = created.Cast<dd::CreateTableInfo>();
  refuse_if(!info.options.empty(), "A table's WITH (…)");
  WriteFacts facts{.verb = info.query ? Verb::create_as : Verb::create,
                   .target = table_name(info.GetQualifiedName()),
                   .is_conditional = is_conditional,
                   .may_replace = may_replace,
                   .is_temporary = created.temporary,
                   .layout = {.partition_by = terms_of(info.partition_keys), .sort_by = terms_of(info.sort_keys)}};
  if (info.query) parts.add(dd::make_uniq<dd::SubqueryRef>(std::move(info.query)));
  return facts;
}

WriteFacts comment_facts(const dd::AlterInfo& altered, const dd::Value& text, const std::string& column) {
  return {.verb = Verb::comment,
          .target = table_name(altered.GetQualifiedName()),
          .commented_column = column,
          .comment = text.IsNull() ? "" : text.ToString()};
}

WriteFacts alteration_facts(const dd::AlterInfo& altered) {
  if (altered.type == dd::AlterType::SET_COMMENT)
    return comment_facts(altered, altered.Cast<dd::SetCommentInfo>().comment_value, {});
  if (altered.type == dd::AlterType::SET_COLUMN_COMMENT) {
    const auto& info = altered.Cast<dd::SetColumnCommentInfo>();
    return comment_facts(altered, info.comment_value, spelled(info.column_name));
  }
  refuse_if(altered.type != dd::AlterType::ALTER_TABLE, "Altering anything but a table");
  WriteFacts facts{.verb = Verb::alter_layout,
                   .target = table_name(altered.GetQualifiedName()),
                   .is_conditional = altered.if_not_found == dd::OnEntryNotFound::RETURN_NULL};
  switch (altered.Cast<dd::AlterTableInfo>().alter_table_type) {
    case AlterTableType::SET_PARTITIONED_BY:
      facts.layout.partition_by = terms_of(altered.Cast<dd::SetPartitionedByInfo>().partition_keys);
      break;
    case AlterTableType::SET_SORTED_BY:
      facts.layout.sort_by.emplace();
      for (const dd::OrderByNode& order : altered.Cast<dd::SetSortedByInfo>().orders)
        facts.layout.sort_by->push_back(order.ToString());
      break;
    case AlterTableType::RENAME_TABLE:
      facts.verb = Verb::rename;
      facts.new_name = spelled(altered.Cast<dd::RenameTableInfo>().new_table_name);
      break;
    default:
      facts.verb = Verb::alter_column;
  }
  return facts;
}

WriteFacts merge_facts(dd::MergeQueryNode& merge, Parts& parts) {
  parts.add_common(merge);
  WriteFacts facts{.verb = Verb::merge, .target = parts.add_target(std::move(merge.target))};
  parts.add(std::move(merge.source));
  parts.add(merge.join_condition);
  for (auto& [when, actions] : merge.actions) {
    for (auto& action : actions) {
      refuse_if(!action->exclude_columns.empty(), "EXCLUDE in MERGE", "Name the columns to set.");
      parts.add(action->condition);
      parts.add(action->update_info);
      for (Parsed& expression : action->expressions) parts.add(expression);
    }
  }
  return facts;
}

std::optional<WriteFacts> write_facts(std::string_view sql, dd::SQLStatement& statement, Parts& parts) {
  switch (statement.type) {
    case dd::StatementType::INSERT_STATEMENT: {
      auto& insert = *statement.Cast<dd::InsertStatement>().node;
      refuse_if(insert.on_conflict_info != nullptr, "ON CONFLICT", "Use MERGE.");
      refuse_if(insert.default_values, "DEFAULT VALUES", "Columns have no defaults; give NULL.");
      parts.add_common(insert);
      parts.add(dd::make_uniq<dd::SubqueryRef>(std::move(insert.select_statement)));
      return WriteFacts{.verb = Verb::insert, .target = table_name(insert.qualified_name)};
    }
    case dd::StatementType::UPDATE_STATEMENT: {
      auto& update = *statement.Cast<dd::UpdateStatement>().node;
      parts.add_common(update);
      parts.add(std::move(update.from_table));
      parts.add(update.set_info);
      return WriteFacts{.verb = Verb::update, .target = parts.add_target(std::move(update.table))};
    }
    case dd::StatementType::DELETE_STATEMENT: {
      auto& removal = *statement.Cast<dd::DeleteStatement>().node;
      parts.add_common(removal);
      for (auto& source : removal.using_clauses) parts.add(std::move(source));
      parts.add(removal.condition);
      return WriteFacts{.verb = Verb::remove, .target = parts.add_target(std::move(removal.table))};
    }
    case dd::StatementType::MERGE_INTO_STATEMENT:
      return merge_facts(*statement.Cast<dd::MergeIntoStatement>().node, parts);
    case dd::StatementType::CREATE_STATEMENT:
      return creation_facts(sql, *statement.Cast<dd::CreateStatement>().info, parts);
    case dd::StatementType::ALTER_STATEMENT:
      return alteration_facts(*statement.Cast<dd::AlterStatement>().info);
    case dd::StatementType::DROP_STATEMENT:
      return drop_facts(*statement.Cast<dd::DropStatement>().info);
    default:
      return std::nullopt;
  }
}

StatementFacts facts_of_any(std::string_view sql) {
  Parts parts;
  StatementFacts facts{.write = write_facts(sql, *parse_one(sql), parts)};
  if (!facts.write) return parse_statement(sql).facts;
  if (facts.write->verb == Verb::create_view) {
    StatementFacts of_query = analyze(facts.write->view_sql);
    of_query.write = std::move(facts.write);
    return of_query;
  }
  inspect(sql, parts.query(), facts);
  return facts;
}

// The parser gives the table of an UPDATE, DELETE or MERGE no place.
std::optional<std::size_t> place_of_bare_target(std::string_view sql, const WriteFacts& write) {
  if (!write.target.namespace_path.empty() ||
      !std::ranges::contains(std::array{Verb::update, Verb::remove, Verb::merge}, write.verb))
    return std::nullopt;
  const protocol::Statement statement = protocol::split_statements(sql).front();
  int depth = 0;
  for (const auto& [place, token] : std::views::enumerate(statement.tokens)) {
    if (token.kind == protocol::Token::Kind::other)
      depth += (token.value == "(" ? 1 : 0) - (token.value == ")" ? 1 : 0);
    const auto follows = [&](const char* word) { return place > 0 && statement.has(place - 1, word); };
    if (depth == 0 && to_lower(token.value) == to_lower(write.target.name) &&
        std::ranges::any_of(std::array{"update", "from", "into", "truncate", "table"}, follows))
      return token.offset;
  }
  return std::nullopt;
}

iceberg::Field declared_field(SessionState& session, const std::string& name, const dd::LogicalType& unbound) {
  dd::LogicalType type;
  session.in_transaction([&] { type = dd::TransformStringToLogicalType(unbound.ToString(), session.context()); });
  iceberg::Field field = iceberg_fields({name}, {type}).front();
  field.doc = note_of_type(type, field.type);
  return field;
}

iceberg::Field declared_field(SessionState& session, const dd::ColumnDefinition& column) {
  refuse_if(column.Generated() || column.HasDefaultValue(), "A column with a default or a formula",
            "Add it plain, and fill it with UPDATE.");
  return declared_field(session, spelled(column.Name()), column.Type());
}

Alteration addition(SessionState& session, std::vector<std::string> path, const dd::ColumnDefinition& column,
                    bool is_conditional) {
  path.push_back(spelled(column.Name()));
  return {.kind = Alteration::Kind::add,
          .path = std::move(path),
          .type = declared_field(session, column).type,
          .is_conditional = is_conditional};
}

Alteration alteration_of(SessionState& session, const dd::AlterTableInfo& info) {
  using Change = Alteration::Kind;
  switch (info.alter_table_type) {
    case AlterTableType::ADD_COLUMN:
      return addition(session, {}, info.Cast<dd::AddColumnInfo>().new_column,
                      info.Cast<dd::AddColumnInfo>().if_column_not_exists);
    case AlterTableType::ADD_FIELD: {
      const auto& added = info.Cast<dd::AddFieldInfo>();
      return addition(session, spelled(added.column_path), added.new_field, added.if_field_not_exists);
    }
    case AlterTableType::REMOVE_COLUMN: {
      const auto& removed = info.Cast<dd::RemoveColumnInfo>();
      return {
          .kind = Change::drop, .path = {spelled(removed.removed_column)}, .is_conditional = removed.if_column_exists};
    }
    case AlterTableType::REMOVE_FIELD: {
      const auto& removed = info.Cast<dd::RemoveFieldInfo>();
      return {.kind = Change::drop, .path = spelled(removed.column_path), .is_conditional = removed.if_column_exists};
    }
    case AlterTableType::RENAME_COLUMN:
      return {.kind = Change::rename,
              .path = {spelled(info.Cast<dd::RenameColumnInfo>().old_name)},
              .new_name = spelled(info.Cast<dd::RenameColumnInfo>().new_name)};
    case AlterTableType::RENAME_FIELD:
      return {.kind = Change::rename,
              .path = spelled(info.Cast<dd::RenameFieldInfo>().column_path),
              .new_name = spelled(info.Cast<dd::RenameFieldInfo>().new_name)};
    case AlterTableType::ALTER_COLUMN_TYPE: {
      const auto& changed = info.Cast<dd::ChangeColumnTypeInfo>();
      // Without USING, the parser supplies a cast that stands nowhere in the text.
      refuse_if(changed.expression && changed.expression->GetQueryLocation().IsValid(), "USING",
                "Add a column, and fill it with UPDATE.");
      return {.kind = Change::widen,
              .path = spelled(changed.column_path),
              .type = declared_field(session, spelled(changed.column_path.back()), changed.target_type).type};
    }
    case AlterTableType::DROP_NOT_NULL:
      return {.kind = Change::allow_null, .path = spelled(info.Cast<dd::DropNotNullInfo>().column_path)};
    default:
      throw StatementError(
          "That form of ALTER TABLE is not supported.",
          "It can add, drop, rename and widen columns, drop NOT NULL, and set the partitioning or sort order.", 0);
  }
}

}  // namespace

TableName table_name(const dd::QualifiedName& name) {
  return {.namespace_path = namespace_of(name), .name = spelled(name.Name())};
}

dd::unique_ptr<dd::SelectStatement> statement_of(dd::unique_ptr<dd::QueryNode> node) {
  auto statement = dd::make_uniq<dd::SelectStatement>();
  statement->node = std::move(node);
  return statement;
}

StatementFacts analyze_any(std::string_view sql) {
  StatementFacts facts = facts_of_any(sql);
  if (!facts.write) return facts;
  refuse_if(facts.write->is_temporary, "A temporary table or view", "Use WITH, or one that you drop afterwards.");
  if (const TableName& target = facts.write->target; target.namespace_path.empty())
    throw StatementError(std::format("The table {} has no namespace.", excerpt(target.name)),
                         "Write it as namespace.table.", 0);
  return facts;
}

QualifiedStatement analyze_with_default_namespace(std::string_view sql) {
  QualifiedStatement qualified{std::string(sql), facts_of_any(sql)};
  std::optional<WriteFacts>& write = qualified.facts.write;
  if (const auto place = write ? place_of_bare_target(sql, *write) : std::nullopt)
    qualified.facts.bare_names.push_back(*place);
  if (const std::set<std::size_t, std::greater<>> places(qualified.facts.bare_names.begin(),
                                                         qualified.facts.bare_names.end());
      !places.empty()) {
    // The places in a view count from the start of its query, which may have been written anew.
    if (write && write->verb == Verb::create_view) {
      QualifiedStatement query = analyze_with_default_namespace(write->view_sql);
      write->view_sql = std::move(query.sql);
      qualified.facts.tables = std::move(query.facts.tables);
    } else {
      for (const std::size_t place : places) qualified.sql.insert(place, std::format("{}.", default_namespace));
      qualified.facts = facts_of_any(qualified.sql);
    }
  }
  // The parser gives the table of a DESCRIBE no place.
  std::map<std::string, TableName> bare;
  for (const std::string& table : qualified.facts.tables) {
    if (!table.contains('.')) bare[to_lower(table)] = {std::string(default_namespace), table};
  }
  if (!bare.empty() && !write) qualified.facts = analyze(qualified.sql = with_tables_renamed(qualified.sql, bare));
  if (write && (write->is_temporary || write->target.namespace_path.empty()))
    write->target.namespace_path = default_namespace;
  return qualified;
}

std::vector<iceberg::Field> Session::declared_columns(std::string_view create_table, bool notes_exact_types) {
  return state_->guard([&] {
    const auto statement = parse_one(create_table);
    const auto& info = statement->Cast<dd::CreateStatement>().info->Cast<dd::CreateTableInfo>();
    std::vector<iceberg::Field> fields;
    for (const dd::ColumnDefinition& column : info.columns.Logical()) fields.push_back(declared_field(*state_, column));
    for (iceberg::Field& field : fields) field.doc = notes_exact_types ? field.doc : "";
    for (const auto& constraint : info.constraints) {
      refuse_if(constraint->type != dd::ConstraintType::NOT_NULL, "A constraint other than NOT NULL",
                "Declare keys and checks in a project's asset.");
      fields.at(constraint->Cast<dd::NotNullConstraint>().index.index).required = true;
    }
    return fields;
  });
}

iceberg::Field Session::altered_column(std::string_view alter_table) {
  return state_->guard([&] {
    const auto statement = parse_one(alter_table);
    const auto& info = statement->Cast<dd::AlterStatement>().info->Cast<dd::AlterTableInfo>();
    if (info.alter_table_type == AlterTableType::ADD_COLUMN)
      return declared_field(*state_, info.Cast<dd::AddColumnInfo>().new_column);
    const auto* changed = dynamic_cast<const dd::ChangeColumnTypeInfo*>(&info);
    if (changed == nullptr || changed->column_path.size() > 1) return iceberg::Field();
    return declared_field(*state_, spelled(changed->column_path.front()), changed->target_type);
  });
}

Alteration Session::alteration(std::string_view alter_table) {
  return state_->guard([&] {
    return alteration_of(*state_, parse_one(alter_table)->Cast<dd::AlterStatement>().info->Cast<dd::AlterTableInfo>());
  });
}

}  // namespace lochan::engine
