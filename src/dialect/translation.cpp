#include "dialect/translation.h"

#include <algorithm>

#include "dialect/errors.h"
#include "dialect/syntax/parser.h"
#include "dialect/writer.h"

namespace lochan::dialect {
namespace {

protocol::Statement only_statement(std::string_view sql) {
  std::vector<protocol::Statement> statements = protocol::split_statements(sql);
  if (statements.size() != 1) fail("There must be one SQL statement.");
  return std::move(statements.front());
}

}  // namespace

std::string translate(std::string_view sql, const model::PostgresClient& client, const Vocabulary& vocabulary) {
  const protocol::Statement statement = only_statement(sql);
  const Node tree = Parser(statement).whole_statement();
  Writer writer(sql, client, vocabulary);
  std::string text = writer.statement(tree);
  if (client.search_path.size() < 2 || writer.namespaces.empty()) return text;
  const auto names = writer.namespaces | std::views::keys | std::ranges::to<std::vector>();
  for (const auto& [name, found] : std::views::zip(names, vocabulary.namespaces_of(names))) {
    if (!found.empty()) writer.namespaces[name] = found;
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
