#include <format>

#include "base/text.h"
#include "pgwire/session.h"

namespace lochan::pgwire {
namespace {

// Reads a setting's name, which may have dots, and moves `place` past it.
std::string setting_name(const Statement& statement, std::size_t& place) {
  static constexpr auto spelled_out =
      std::to_array<std::pair<std::string_view, const char*>>({{"time zone", "timezone"},
                                                               {"transaction isolation level", "transaction_isolation"},
                                                               {"session authorization", "session_authorization"},
                                                               {"authorization", "session_authorization"},
                                                               {"schema", "search_path"},
                                                               {"names", "client_encoding"}});
  for (const auto& [words, name] : spelled_out) {
    if (!statement.has(place, words)) continue;
    place += split(words, ' ').size();
    return name;
  }
  if (place >= statement.tokens.size()) throw bad_syntax(statement);
  std::string name = statement.tokens[place++].value;
  for (; place + 1 < statement.tokens.size() && statement.tokens[place].value == "."; place += 2)
    name += '.' + statement.tokens[place + 1].value;
  return to_lower(name);
}

}  // namespace

bool Session::is_own(const Statement& statement) {
  static const auto verbs = split(
      "begin start commit end rollback abort savepoint release set reset discard deallocate declare fetch move close "
      "unlisten copy analyze analyse vacuum",
      ' ');
  return statement.has(0, "create index") || statement.has(0, "drop index") ||
         std::ranges::any_of(verbs, [&](const std::string& verb) { return statement.has(0, verb); });
}

bool Session::show(Portal& portal) {
  const Statement& statement = *portal.statement;
  if (!statement.has(0, "show")) return false;
  std::size_t place = 1;
  const std::string name = setting_name(statement, place);
  // These are DuckDB's, as is SHOW NAMESPACE.TABLE.
  const bool is_listing =
      name == "tables" || name == "schemas" || name == "databases" || place < statement.tokens.size();
  if (is_listing || (name.contains('.') && !settings_.all().contains(name))) return false;
  std::vector<std::vector<std::string>> rows;
  if (name == "all") {
    for (const auto& [key, value] : settings_.all()) rows.push_back({key, value});
  } else {
    rows.push_back({settings_.get(name)});
  }
  portal.answer_with(name == "all" ? split("name setting", ' ') : std::vector{spelling_of(name)}, rows);
  return true;
}

std::string Session::execute_own(Portal& portal) {
  const Statement& statement = *portal.statement;
  const std::string& verb = statement.tokens.front().value;
  const std::string& last = statement.tokens.back().value;
  const bool is_for_all = statement.has(statement.tokens.size() - 1, "all");
  if (verb == "begin" || verb == "start") return begin(statement);
  if (verb == "commit" || verb == "end" || verb == "rollback" || verb == "abort") return end(statement);
  if (verb == "savepoint" || verb == "release") return savepoint(statement);
  if (verb == "copy") return copy(portal);
  if (verb == "set") return set(statement);
  if (verb == "declare") return declare(portal);
  if (verb == "fetch" || verb == "move") return fetch(portal);
  if (verb == "reset") {
    std::size_t place = 1;
    settings_.reset(setting_name(statement, place));
  } else if (verb == "deallocate") {
    if (!is_for_all) find_prepared(last);
    std::erase_if(prepared_, [&](const auto& each) { return is_for_all || each.first == last; });
    return is_for_all ? "DEALLOCATE ALL" : "DEALLOCATE";
  } else if (verb == "close") {
    if (!is_for_all) find_portal(last);
    std::erase_if(portals_, [&](const auto& each) { return is_for_all || each.first == last; });
    return "CLOSE CURSOR";
  } else if (verb == "create" || verb == "drop") {
    notify("NOTICE", "00000", "Tables have no indexes here, so nothing was done.");
    return to_upper(verb) + " INDEX";
  } else if (verb == "discard" && last.starts_with("temp") && block_ == Block::none) {
    temporary_tables_.clear();
  } else if (verb == "discard" && is_for_all) {
    if (block_ != Block::none) throw SqlError("25001", "DISCARD ALL cannot run inside a transaction.");
    settings_.reset("all");
    temporary_tables_.clear();
    prepared_.clear();
    portals_.clear();
    return "DISCARD ALL";
  }
  return to_upper(verb);
}

std::string Session::set(const Statement& statement) {
  if (statement.has(1, "transaction") || statement.has(1, "session characteristics")) {
    set_transaction_modes(statement, statement.has(1, "session"));
    return "SET";
  }
  std::size_t place = statement.has(1, "session") || statement.has(1, "local") ? 2 : 1;
  const std::string name = setting_name(statement, place);
  if (statement.has(place, "to") || (place < statement.tokens.size() && statement.tokens[place].value == "=")) ++place;
  if (place >= statement.tokens.size()) throw bad_syntax(statement);
  if (statement.has(place, "default") || (name == "role" && statement.has(place, "none")) ||
      (name == "timezone" && statement.has(place, "local"))) {
    settings_.reset(name, statement.has(1, "local"));
    return "SET";
  }
  std::string value;
  for (const Token& token : std::span(statement.tokens).subspan(place)) {
    const bool is_odd_name = name == "search_path" && token.kind != Token::Kind::other &&
                             (token.value != to_lower(token.value) || token.value.starts_with('$'));
    value += token.value == "," ? ", " : is_odd_name ? sql_identifier(token.value) : token.value;
  }
  settings_.set(name, value, statement.has(1, "local"));
  return "SET";
}

std::string Session::declare(const Portal& portal) {
  const Statement& statement = *portal.statement;
  auto cursor = std::make_shared<Portal>();
  std::size_t place = 2;
  for (; place + 1 < statement.tokens.size() && !statement.has(place, "for"); ++place) {
    if (statement.has(place, "binary")) cursor->formats = {1};
    if (statement.has(place, "with hold")) cursor->outlasts_transaction = true;
  }
  if (place + 1 >= statement.tokens.size()) throw bad_syntax(statement);
  if (block_ == Block::none && !cursor->outlasts_transaction)
    throw SqlError("25P01", "A cursor needs a transaction, or WITH HOLD.");
  cursor->statement = only_statement(statement.sql.substr(statement.tokens[place + 1].offset));
  if (is_own(*cursor->statement) || !cursor->statement->writing_verb().empty())
    throw SqlError("42P11", "A cursor is for a query.");
  cursor->parameters = portal.parameters;
  cursor->answer = ask_backend(*cursor, false);
  keep_portal(statement.tokens[1].value, cursor);
  return "DECLARE CURSOR";
}

std::string Session::fetch(const Portal& portal) {
  const Statement& statement = *portal.statement;
  if (statement.tokens.size() < 2) throw bad_syntax(statement);
  const auto cursor = find_portal(statement.tokens.back().value);
  if (!cursor->answer || !cursor->answer->read) throw SqlError("55000", "That is no cursor.");
  if (std::ranges::contains(portal.formats, 1) && cursor->formats.empty())
    throw SqlError(not_supported, "A cursor's rows are text unless it was declared BINARY.");
  std::int64_t count = 1;
  for (const Token& token : std::span(statement.tokens).subspan(1, statement.tokens.size() - 2)) {
    if (const auto number = parse_integer(token.value); number > 0 || token.value == "all") {
      count = number.value_or(0);
    } else if (!std::ranges::contains(split("forward next from in", ' '), token.value)) {
      throw SqlError("55000", "A cursor can only move forward.");
    }
  }
  const bool sends = statement.has(0, "fetch");
  const std::int64_t rows = cursor->take_rows(count, [&](std::string_view messages) { send(sends ? messages : ""); });
  return std::format("{} {}", sends ? "FETCH" : "MOVE", rows);
}

}  // namespace lochan::pgwire
