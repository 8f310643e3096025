#include "pgwire/insert_batch.h"

#include <format>
#include <ranges>

#include "base/text.h"

namespace lochan::pgwire {
namespace {

// The parentheses after VALUES and all within them, or nothing if the statement is of another form.
std::span<const Token> row_of(const Statement& statement) {
  const std::size_t size = statement.tokens.size();
  std::size_t start = size;
  for (std::size_t place = size; place-- > 0;) {
    if (statement.has(place, "select") || statement.has(place, "from") || statement.has(place, "table")) return {};
    if (statement.has(place, "values")) start = place + 1;
  }
  const auto row = std::span(statement.tokens).subspan(start);
  int depth = 0;
  for (const Token& token : row) {
    if (token.kind == Token::Kind::other) depth += token.value == "(" ? 1 : token.value == ")" ? -1 : 0;
    if ((depth <= 0) != (&token == &row.back())) return {};
  }
  return statement.has(0, "insert") && row.size() > 2 ? row : std::span<const Token>();
}

}  // namespace

bool InsertBatch::takes(const Portal& portal) {
  return portal.statement && !portal.answer && !row_of(*portal.statement).empty();
}

bool InsertBatch::has_room_for(const Portal& portal) const {
  constexpr std::size_t sql_bytes_max = 64 << 10, value_bytes_max = 4 << 20;
  return is_empty() || (portal.statement->sql == first_->sql && sql_.size() + first_->sql.size() < sql_bytes_max &&
                        value_bytes_ < value_bytes_max);
}

void InsertBatch::add(const Portal& portal) {
  const Statement& statement = *portal.statement;
  const auto row = row_of(statement);
  std::size_t copied = is_empty() ? 0 : row.front().offset;
  sql_ += is_empty() ? "" : ", ";
  for (const Token& token : row) {
    const auto number = token.kind == Token::Kind::parameter ? parse_integer(token.value) : std::nullopt;
    if (number < 1) continue;
    sql_ += std::format("{}${}", statement.sql.substr(copied, token.offset - copied),
                        number.value_or(0) + std::ssize(parameters_));
    copied = token.end;
  }
  sql_.append(statement.sql, copied, row.back().end - copied);
  for (const model::PostgresParameter& each : portal.parameters)
    value_bytes_ += parameters_.emplace_back(each).text.transform(&std::string::size).value_or(0);
  first_ = portal.statement;
}

Portal InsertBatch::take_all() {
  InsertBatch taken = std::exchange(*this, {});
  Portal all;
  all.statement = only_statement(taken.sql_);
  all.parameters = std::move(taken.parameters_);
  return all;
}

}  // namespace lochan::pgwire
