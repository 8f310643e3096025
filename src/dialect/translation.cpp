#include "dialect/translation.h"

#include <algorithm>

#include "base/hash.h"
#include "dialect/errors.h"
#include "dialect/scopes.h"
#include "dialect/settings.h"
#include "dialect/syntax/parser.h"
#include "dialect/view_moments.h"
#include "dialect/writer.h"

namespace lochan::dialect {
namespace {

protocol::Statement only_statement(std::string_view sql) {
  std::vector<protocol::Statement> statements = protocol::split_statements(sql);
  if (statements.size() != 1) fail("There must be one SQL statement.");
  return std::move(statements.front());
}

std::optional<Node> settled_tree(const Node& tree, std::string_view sql, Writer& writer, const Vocabulary& vocabulary) {
  const ScopeNeed need = scope_need(tree);
  if (need == ScopeNeed::nothing) return std::nullopt;
  std::map<std::string, Texts> known;
  if (need == ScopeNeed::columns && !writer.tables.empty())
    known = vocabulary.columns_of({writer.tables.begin(), writer.tables.end()});
  const auto columns_of = [&](const Node& table) -> std::optional<Texts> {
    const TablePlace place = writer.place_of(table);
    if (place.is_catalog) return vocabulary.catalog_columns(place.parts.front());
    const auto found = known.find(to_lower(join(place.parts, ".")));
    return found == known.end() ? std::nullopt : std::optional(found->second);
  };
  return with_names_settled(tree, {need, vocabulary, columns_of, sha256_hex(sql).substr(0, 12)});
}

}  // namespace

std::string translate(std::string_view sql, const model::PostgresClient& client, const Vocabulary& vocabulary) {
  const protocol::Statement statement = only_statement(sql);
  Node tree = Parser(statement).whole_statement();
  Writer writer(sql, client, vocabulary);
  std::string text = writer.statement(tree);
  if (client.search_path.size() > 1 && !writer.namespaces.empty()) {
    const auto names = writer.namespaces | std::views::keys | std::ranges::to<std::vector>();
    for (const auto& [name, found] : std::views::zip(names, vocabulary.namespaces_of(names))) {
      if (!found.empty()) writer.namespaces[name] = found;
    }
    text = writer.statement(tree);
  }
  if (auto settled = settled_tree(tree, sql, writer, vocabulary)) {
    tree = std::move(*settled);
  } else if (view_query(tree) == nullptr) {
    return text;
  }
  if (view_query(tree) != nullptr) {
    Node& query = tree.parts.back().parts[1];
    fix_moments(query, formats_of(client), vocabulary,
                [&](std::size_t count) { return vocabulary.bind(writer.statement(query), count); });
  }
  return writer.statement(tree);
}

std::string with_parameters(std::string_view sql, const model::PostgresClient& client) {
  if (client.parameters.empty()) return std::string(sql);
  const protocol::Statement statement = only_statement(sql);
  std::string out;
  std::size_t copied = 0;
  for (const protocol::Token& token : statement.tokens) {
    // The engine takes a backtick for a quote, and a value might then land inside a name.
    if (token.kind == protocol::Token::Kind::other && token.value == "`")
      refuse("A backtick in a statement with parameters");
    if (token.kind != protocol::Token::Kind::parameter) continue;
    out.append(statement.sql, copied, token.offset - copied);
    out += std::format(" (pg('plain', {}))", parameter_sql(token.value, client));
    copied = token.end;
  }
  return out.append(statement.sql, copied);
}

// By its names, since a text or a comment may hold the same words.
bool names_catalog(std::string_view sql) {
  using enum protocol::Token::Kind;
  return std::ranges::any_of(only_statement(sql).tokens, [](const protocol::Token& token) {
    return (token.kind == word || token.kind == name) &&
           (token.value.starts_with("pg_") || token.value == "information_schema" || token.value == "set_config" ||
            token.value == "current_setting");
  });
}

}  // namespace lochan::dialect
