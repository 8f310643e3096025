#include "dialect/writer.h"

#include <algorithm>

#include "base/names.h"
#include "dialect/errors.h"
#include "dialect/types.h"
#include "dialect/values/numeric.h"

namespace lochan::dialect {
namespace {

constexpr const char* no_name = "?column?";

// The SELECT or VALUES that names a query's columns.
const Node& first_branch(Node&&) = delete;
const Node& first_branch(const Node& query) {
  if (query.kind == Node::Kind::query ||
      (query.kind == Node::Kind::sequence && query.parts.size() == 3 && query.parts[0].is("(")))
    return first_branch(query.parts[1]);
  return query.kind == Node::Kind::combination ? first_branch(query.parts[0]) : query;
}

bool has_star(const Node& node) {
  if (node.kind == Node::Kind::dotted) return node.value == "*";
  if (node.kind == Node::Kind::query || (node.kind == Node::Kind::call && node.value == "count")) return false;
  return node.is("unnest(") || std::ranges::any_of(node.parts, has_star);
}

// Whether a table in these clauses goes by that name.
bool names_table(const Node& clauses, const std::string& name) {
  if (clauses.kind == Node::Kind::table) return clauses.parts.back().value == name;
  using Kind = Node::Kind;
  if (!std::ranges::contains(std::array{Kind::list, Kind::source, Kind::joined, Kind::sequence}, clauses.kind))
    return clauses.kind == Node::Kind::name && clauses.value == name;
  return std::ranges::any_of(clauses.parts, [&](const Node& part) { return names_table(part, name); });
}

// Absent if a star hides them.
std::optional<std::vector<std::string>> column_names_of(const Node& query) {
  const Node& select = first_branch(query);
  if (select.kind != Node::Kind::select || has_star(select.parts[1])) return std::nullopt;
  return select.parts[1].parts | std::views::transform(name_of_item) | std::ranges::to<std::vector>();
}

// A name from a column or a function wins over one from a type or from CASE.
std::pair<std::string, int> weighed_name(const Node& node) {
  using enum Node::Kind;
  if (node.kind == dotted) return {node.parts.back().value, 2};
  if (node.kind == Node::Kind::call || node.kind == row) return {node.kind == row ? "row" : node.value, 2};
  if (node.kind == Node::Kind::operation && node.value.starts_with('[')) return weighed_name(node.parts.front());
  if (node.kind == cast) {
    auto inner = weighed_name(node.parts.front());
    return inner.second == 2 ? inner : std::pair(std::string(Type::named(node.value)->entry().name), 1);
  }
  if (node.kind != Node::Kind::labelled) return {no_name, 0};
  if (node.value.empty())
    return {column_names_of(node.parts.front()).value_or(std::vector<std::string>{no_name}).front(), 2};
  if (node.value != "case") return {node.value, 2};
  auto otherwise = weighed_name(node.parts.front().parts.back());
  return otherwise.second == 2 ? otherwise : std::pair(node.value, 1);
}

}  // namespace

std::string column_name_of(const Node& expression) { return weighed_name(expression).first; }

std::string name_of_item(const Node& item) {
  return item.value.empty() ? column_name_of(item.parts.front()) : item.value;
}

const Node* view_query(const Node& statement) {
  if (statement.kind != Node::Kind::sequence || !statement.parts.front().is("CREATE")) return nullptr;
  const Node& last = statement.parts.back();
  return last.parts.size() > 1 && last.parts[1].value == "view" ? &last.parts[1] : nullptr;
}

// One with no type is a bare text, which takes the type of what it meets.
std::string parameter_sql(const std::string& number, const model::PostgresClient& client) {
  const std::int64_t place = parse_integer(number).value_or(0);
  if (place < 1 || place > std::ssize(client.parameters)) fail(std::format("The parameter ${} has no value.", number));
  const model::PostgresParameter& given = client.parameters[place - 1];
  const std::string value = given.text ? sql_literal(*given.text) : "NULL";
  const auto type = Type::of_oid(given.oid);
  if (!type) return client.only_describes ? sql_literal(std::string(parameter_mark) + number) : value;
  return std::format("{}('::', {}, '{}')", type->element().is_id() && type->base != Oid::oid ? "pg_with_catalog" : "pg",
                     value, type->sql_name());
}

// Some forms repeat their operands, so nesting them doubles the text at each level.
Writer::Writer(std::string_view sql, const model::PostgresClient& client, const Vocabulary& vocabulary)
    : client_(client), vocabulary_(vocabulary), bytes_max_(sql.size()) {
  for (const model::PostgresParameter& each : client.parameters)
    bytes_max_ += each.text.transform(&std::string::size).value_or(0);
  bytes_max_ = (2 << 20) + (50 * bytes_max_);
}

std::string Writer::statement(const Node& root) {
  out_.clear();
  tables.clear();
  if (root.kind == Kind::query) outermost_ = &root.parts[1];
  write(root);
  return std::move(out_);
}

void Writer::write(const Node& node) {
  if (out_.size() > bytes_max_) fail("The statement is too complex.", "Write a part of it into a table.");
  switch (node.kind) {
    case Kind::absent:
    case Kind::words:
      out_ += node.value;
      break;
    case Kind::name:
      out_ += sql_identifier(node.value);
      break;
    case Kind::text:
      out_ += sql_literal(node.value);
      break;
    case Kind::number:
      return write_number(node.value);
    case Kind::parameter:
      out_ += parameter_sql(node.value, client_);
      break;
    case Kind::sequence:
    case Kind::labelled:
    case Kind::source:
    case Kind::joined:
      return write_all(node.parts, " ");
    case Kind::list:
      return write_all(node.parts, ", ");
    case Kind::dotted:
      return write_column(node);
    case Kind::row:
      out_ += "row(";
      write_all(node.parts, ", ");
      out_ += ')';
      break;
    case Kind::operation:
      return node.value == "stored" || node.value == "view" ? write_columns_through("stored", node.parts.front())
                                                            : write_operation(node.value, node.parts);
    case Kind::cast:
      return write_cast(node);
    case Kind::plain: {
      const Node& inner = node.parts.front();
      const bool is_constant = inner.kind == Kind::text || inner.kind == Kind::words ||
                               (inner.kind == Kind::number && inner.value.size() < 19 && !inner.value.contains('e'));
      return is_constant || inner.value == "lambda" || (inner.kind == Kind::dotted && inner.value == "*")
                 ? write(inner)
                 : write_operation("plain", node.parts);
    }
    case Kind::call:
      return write_call(node);
    case Kind::item:
      write(node.parts.front());
      out_ += " AS " + sql_identifier(node.value);
      break;
    case Kind::select:
      return write_select(node);
    case Kind::values:
      return write_values(node);
    case Kind::combination:
      return write_combination(node);
    case Kind::query:
    case Kind::with:
      return write_query(node);
    case Kind::table:
    case Kind::new_table:
      return write_table(node);
    case Kind::function_table:
      return write_function_table(node);
  }
}

void Writer::write_all(std::span<const Node> nodes, std::string_view separator) {
  bool is_first = true;
  for (const Node& node : nodes) {
    if (!node) continue;
    if (!std::exchange(is_first, false)) out_ += separator;
    write(node);
  }
}

void Writer::write_operation(std::string_view name, std::span<const Node> operands, bool reads_catalog) {
  out_ += reads_catalog ? "pg_with_catalog(" : "pg(";
  out_ += sql_literal(name);
  if (!operands.empty()) out_ += ", ";
  write_all(operands, ", ");
  out_ += ')';
}

// The engine would take a float for 1e3, and the sign of the least integer for an operator.
void Writer::write_number(const std::string& digits) {
  if (digits.size() < 10 && digits.find_first_not_of("0123456789") == std::string::npos) {
    out_ += digits;
    return;
  }
  const Numeric number = Numeric::parse(digits);
  const bool is_whole = !digits.contains('.') && (digits.contains('x') || !digits.contains('e'));
  const auto fits = [&](std::int64_t most) { return is_whole && number.units <= most && number.units >= -most - 1; };
  const std::string text = number.text();
  if (text.size() < 10 && (is_whole || number.scale > 0)) {
    out_ += text;
  } else {
    out_ += std::format("pg('::', '{}', '{}')", text, fits(INT32_MAX) ? "int4" : fits(INT64_MAX) ? "int8" : "numeric");
  }
}

void Writer::write_cast(const Node& cast) {
  const Type type = *Type::named(cast.value);
  out_ += type.element().is_id() && type.base != Oid::oid ? "pg_with_catalog('::', " : "pg('::', ";
  write(cast.parts.front());
  out_ += ", " + sql_literal(cast.value);
  if (cast.parts.size() > 1) out_ += ", ";
  write_all(std::span(cast.parts).subspan(1), ", ");
  out_ += ')';
}

// A catalog's rows stand under its bare name.
void Writer::write_column(const Node& column) {
  std::span<const Node> parts = column.parts;
  if (parts.size() > 3 && parts[0].value == client_.database) parts = parts.subspan(1);
  if (parts.size() == 3 && (parts[0].value == "pg_catalog" || parts[0].value == "information_schema"))
    parts = parts.subspan(1);
  write_all(parts, ".");
}

TablePlace Writer::place_of(const Node& table) {
  std::span<const Node> parts = table.parts;
  if (parts.size() > 2 && parts[0].value == client_.database) parts = parts.subspan(1);
  const std::string& name = parts.back().value;
  const bool is_read = table.kind == Kind::table && table.value != "target";
  const std::string schema = parts.size() == 2 ? parts[0].value : "";
  if (is_read &&
      (schema == "information_schema" || schema == "pg_catalog" || (parts.size() == 1 && name.starts_with("pg_")))) {
    const std::string listed = schema == "information_schema" ? schema + '.' + name : name;
    if (vocabulary_.catalog_columns(listed)) return {.parts = {listed}, .is_catalog = true};
  }
  // No table has a dot in its name, and some tools quote a dotted name whole.
  if (parts.size() == 1 && name.contains('.') && is_read) {
    const TableName whole = TableName::parse(name);
    return {{whole.namespace_path, whole.name}};
  }
  if (table.value == "temporary") return {{std::string(model::temporary_schema), name}};
  if (parts.size() > 1) return {parts | std::views::transform(&Node::value) | std::ranges::to<std::vector>()};
  const auto is_lasting = [](const std::string& each) { return each != model::temporary_schema; };
  const auto first = std::ranges::find_if(client_.search_path, is_lasting);
  if (first == client_.search_path.end())
    fail(std::format("The table {} has no namespace.", excerpt(name)),
         "Write it as namespace.table, or set search_path.");
  return {{table.kind == Kind::new_table ? *first : namespaces.try_emplace(name, *first).first->second, name}};
}

void Writer::write_table(const Node& table) {
  const Node& name = table.parts.back();
  if (table.kind == Kind::table && table.value != "target" && table.parts.size() == 1 &&
      std::ranges::contains(common_tables_, name.value))
    return write(name);
  const TablePlace place = place_of(table);
  if (place.is_catalog) {
    out_ += std::format("pg_catalog_table({})", sql_literal(place.parts.front()));
    if (table.value.empty()) out_ += " AS " + sql_identifier(name.value);
    return;
  }
  tables.insert(join(place.parts, "."));
  for (const std::string& part : place.parts) out_ += (&part == place.parts.data() ? "" : ".") + sql_identifier(part);
}

void Writer::write_query(const Node& query) {
  const Node& with = query.parts[0];
  const std::size_t outer_scope = common_tables_.size();
  const bool is_recursive = with.value == "recursive";
  for (const Node& table : is_recursive ? std::span(with.parts) : std::span<const Node>())
    common_tables_.push_back(table.value);
  for (const Node& table : with.parts) {
    out_ += &table != with.parts.data() ? ", " : is_recursive ? "WITH RECURSIVE " : "WITH ";
    out_ += sql_identifier(table.value) + ' ';
    const bool was_recursive = std::exchange(is_recursive_, is_recursive);
    write_all(table.parts, " ");
    is_recursive_ = was_recursive;
    out_ += ' ';
    common_tables_.push_back(table.value);
  }
  write_all(std::span(query.parts).subspan(1), " ");
  common_tables_.resize(outer_scope);
}

void Writer::write_select(const Node& select) {
  const bool is_branch = std::exchange(is_in_branch_, false);
  write(select.parts[0]);
  std::map<std::string, std::string> spellings;
  for (const Node& item : select.parts[1].parts) {
    out_ += &item == select.parts[1].parts.data() ? " " : ", ";
    const Node& value = item.parts.front();
    const FunctionFacts* facts = facts_of(value);
    if (facts != nullptr && facts->columns.size() > 1 && &select == outermost_)
      refuse(std::format("{} as one column", value.value), "Put it in FROM.");
    if (facts != nullptr && facts->returns_set && select.parts[0].parts.size() > 2)
      refuse("DISTINCT ON beside a function that returns a set", "Put the function in FROM.");
    const bool is_untyped = value.kind == Kind::text || value.kind == Kind::parameter || value.is("null");
    if (is_untyped && is_branch) {
      write_operation("branch", item.parts);
    } else if (is_untyped && (&select == outermost_ || value.is("null"))) {
      write_operation("typed", item.parts);
    } else if (&select == outermost_ && value.kind == Kind::dotted && value.parts.size() == 1 &&
               names_table(select.parts[2], value.parts[0].value)) {
      write_operation("column", item.parts);
      if (item.value.empty()) out_ += " AS " + sql_identifier(name_of_item(item));
    } else {
      write(value);
    }
    if (item.value.empty() && has_star(value)) continue;
    const std::string name = name_of_item(item);
    if (!item.value.empty() || value.kind != Kind::dotted) out_ += " AS " + sql_identifier(name);
    if (spellings.try_emplace(to_lower(name), name).first->second != name && &select != outermost_)
      refuse(std::format("Having two columns like {} that differ only in case", excerpt(name)), "Rename one.");
  }
  out_ += ' ';
  write(select.parts[2]);
}

void Writer::write_values(const Node& values) {
  is_in_branch_ = false;
  const bool is_assigned = values.value == "assigned";
  out_ += is_assigned ? "VALUES " : "FROM (VALUES ";
  for (const Node& row : values.parts) {
    for (const Node& value : row.parts) {
      out_ += &value != row.parts.data() ? ", " : &row != values.parts.data() ? "), (" : "(";
      const auto is_null_here = [place = &value - row.parts.data()](const Node& each) {
        return place < std::ssize(each.parts) && each.parts[place].is("null");
      };
      if (!is_assigned && &row == values.parts.data() && std::ranges::all_of(values.parts, is_null_here)) {
        write_operation("typed", {&value, 1});
      } else {
        is_assigned || values.parts.size() == 1 ? write(value) : write_operation("branch", {&value, 1});
      }
    }
  }
  out_ += ')';
  if (is_assigned) return;
  for (std::size_t place = 1; place <= values.parts.front().parts.size(); ++place)
    out_ += std::format("{}column{}", place == 1 ? ") AS \"*VALUES*\" (" : ", ", place);
  out_ += ')';
}

// Marks on each branch's columns make the engine find their common type as PostgreSQL does.
void Writer::write_combination(const Node& combination) {
  const char* form = std::exchange(is_recursive_, false) ? "recursive branch" : "branch";
  for (std::size_t place = 0; place < combination.parts.size(); ++place) {
    out_ += place == 0 ? "" : " ";
    is_in_branch_ = place % 2 == 0;
    is_in_branch_ ? write_columns_through(form, combination.parts[place]) : write(combination.parts[place]);
  }
  is_in_branch_ = false;
}

void Writer::write_columns_through(const char* form, const Node& query) {
  const auto names = column_names_of(query);
  out_ += names ? "SELECT " : std::format("SELECT pg('{}', COLUMNS(*))", form);
  for (std::size_t place = 0; names && place < names->size(); ++place)
    out_ +=
        std::format("{}pg('{}', #{}) AS {}", place == 0 ? "" : ", ", form, place + 1, sql_identifier((*names)[place]));
  out_ += " FROM (";
  write(query);
  out_ += ')';
}

}  // namespace lochan::dialect
