#include "pgwire/portal.h"

#include <format>

#include "base/text.h"
#include "dialect/types.h"

namespace lochan::pgwire {

std::shared_ptr<const Statement> only_statement(std::string_view sql) {
  std::vector<Statement> statements = split_statements(sql);
  if (statements.size() != 1) throw SqlError("42601", "One statement was expected.");
  return std::make_shared<const Statement>(std::move(statements.front()));
}

SqlError bad_syntax(const Statement& statement) {
  return {"42601", std::format("Cannot read {}.", excerpt(trim(statement.sql)))};
}

Message describe_columns(const Answer& answer, std::span<const int> formats) {
  if (!answer.columns) return Message('n');
  const std::vector<model::PostgresColumn>& columns = *answer.columns;
  Message message('T');
  message.number(static_cast<std::uint16_t>(columns.size()));
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const model::PostgresColumn& column = columns[i];
    const bool is_binary = !formats.empty() && formats[std::min(i, formats.size() - 1)] == 1;
    message.text(column.name).number<std::uint32_t>(0).number<std::uint16_t>(0);
    message.number(static_cast<std::uint32_t>(column.oid)).number(static_cast<std::int16_t>(column.bytes));
    message.number<std::int32_t>(column.modifier).number<std::uint16_t>(is_binary ? 1 : 0);
  }
  return message;
}

void Portal::answer_with(std::span<const std::string> names, std::span<const std::vector<std::string>> rows) {
  std::vector<model::PostgresColumn> columns;
  for (const std::string& name : names)
    columns.push_back({.name = name, .oid = std::to_underlying(dialect::Oid::text)});
  answer = {.columns = std::move(columns), .read = [](std::span<char>) { return 0UZ; }};
  for (const std::vector<std::string>& row : rows) {
    Message message('D');
    message.number(static_cast<std::uint16_t>(row.size()));
    for (const std::string& value : row) message.number(static_cast<std::uint32_t>(value.size())).bytes(value);
    held_ += message.framed();
  }
}

Message Portal::description() const { return answer ? describe_columns(*answer, formats) : Message('n'); }

std::int64_t Portal::take_rows(std::int64_t rows_max, const std::function<void(std::string_view)>& use) {
  constexpr std::size_t header_bytes = 5;
  std::int64_t rows = 0;
  while (true) {
    std::size_t whole = 0;
    while ((rows_max == 0 || rows < rows_max) && held_.size() - whole >= header_bytes) {
      const std::size_t size = 1 + Fields(std::string_view(held_).substr(whole + 1)).number<std::uint32_t>();
      if (held_.size() - whole < size) break;
      whole += size;
      ++rows;
    }
    use(std::string_view(held_).substr(0, whole));
    held_.erase(0, whole);
    if (rows_max != 0 && rows == rows_max) return rows;
    if (!read_more()) return rows;
  }
}

bool Portal::read_more() {
  constexpr std::size_t piece_bytes = 256 << 10;
  if (!answer || !answer->read) return false;
  const std::size_t before = held_.size();
  held_.resize(before + piece_bytes);
  try {
    held_.resize(before + answer->read(std::span(held_).subspan(before)));
  } catch (...) {
    held_.resize(before);  // A cursor may be asked again, and must not take the padding for rows.
    throw;
  }
  return held_.size() > before;
}

}  // namespace lochan::pgwire
