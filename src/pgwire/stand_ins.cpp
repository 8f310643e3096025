#include "pgwire/stand_ins.h"

#include <algorithm>
#include <format>
#include <span>

namespace lochan::pgwire {
namespace {

bool has_same_tokens(const protocol::Statement& statement, const protocol::Statement& known) {
  return std::ranges::equal(statement.tokens, known.tokens,
                            [](const protocol::Token& one, const protocol::Token& other) {
                              return one.kind == other.kind && one.value == other.value;
                            });
}

}  // namespace

// The stock MCP server for PostgreSQL lists only `public`, and then asks for the columns of each name in the list.
std::string stand_in_for(const protocol::Statement& statement) {
  static const auto known = protocol::split_statements(
      "SELECT table_name FROM information_schema.tables WHERE table_schema = 'public';"
      "SELECT column_name, data_type FROM information_schema.columns WHERE table_name = $1");
  if (has_same_tokens(statement, known[0])) {
    return "SELECT CASE WHEN table_schema = 'public' THEN '' ELSE table_schema || '.' END || table_name AS table_name "
           "FROM information_schema.tables WHERE table_schema = 'public' OR (table_schema NOT IN ('pg_catalog', "
           "'information_schema') "
           "AND NOT EXISTS (SELECT 1 FROM information_schema.tables WHERE table_schema = 'public'))";
  }
  if (!has_same_tokens(statement, known[1])) return statement.sql;
  return "SELECT column_name, data_type FROM information_schema.columns WHERE $1 IN (table_name::text, table_schema || "
         "'.' || table_name)";
}

std::vector<std::string> single_changes_of(const protocol::Statement& statement) {
  const auto& tokens = statement.tokens;
  const bool alters = statement.has(0, "alter table");
  if (!alters && !statement.has(0, "drop") && !statement.has(0, "truncate")) return {};
  std::size_t first = statement.has(0, "truncate") && !statement.has(1, "table") ? 1 : 2;
  if (statement.has(first, "if exists")) first += 2;
  if (alters) {
    first += statement.has(first, "only") ? 2 : 1;
    while (first < tokens.size() && tokens[first].value == ".") first += 2;
  }
  if (first >= tokens.size()) return {};
  const std::string head = statement.sql.substr(0, tokens[first].offset);
  const char* tail = !alters && statement.has(tokens.size() - 1, "cascade") ? " CASCADE" : "";
  std::vector<std::string> changes;
  std::size_t start = head.size();
  int depth = 0;
  for (const protocol::Token& token : std::span(tokens).subspan(first)) {
    if (token.kind != protocol::Token::Kind::other) continue;
    depth += token.value == "(" ? 1 : token.value == ")" ? -1 : 0;
    if (token.value != "," || depth != 0) continue;
    changes.push_back(std::format("{}{}\n{}", head, statement.sql.substr(start, token.offset - start), tail));
    start = token.end;
  }
  if (!changes.empty()) changes.push_back(head + statement.sql.substr(start));
  // PostgreSQL drops columns before all else.
  if (alters)
    std::ranges::stable_partition(
        changes, [&](const std::string& sql) { return protocol::split_statements(sql).front().has(first, "drop"); });
  return changes;
}

}  // namespace lochan::pgwire
