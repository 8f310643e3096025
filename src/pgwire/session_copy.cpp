#include <format>

#include "base/text.h"
#include "pgwire/copy_statement.h"
#include "pgwire/session.h"

namespace lochan::pgwire {
namespace {

Message copy_response(char kind, const model::CopyFormat& format, std::size_t column_count) {
  const char code = format.kind == model::CopyKind::binary ? 1 : 0;
  Message message(kind);
  message.number(code).number(static_cast<std::uint16_t>(column_count));
  for (std::size_t i = 0; i < column_count; ++i) message.number<std::int16_t>(code);
  return message;
}

std::size_t column_count_of(const Answer& answer) { return answer.columns ? answer.columns->size() : 0; }

}  // namespace

std::string Session::copy(const Portal& portal) {
  Portal rows = portal_of_copy(*portal.statement);
  rows.parameters = portal.parameters;
  const model::CopyFormat format = rows.copy.value_or(model::CopyFormat());
  if (!rows.statement->writing_verb().empty()) {
    // So a missing table or right is told before the rows are sent.
    const std::size_t all_columns = column_count_of(ask_backend(rows, true));
    send(copy_response('G', format, rows.copied_columns.empty() ? all_columns : rows.copied_columns.size()));
    flush();
    return std::format("COPY {}", change(rows));
  }
  send(copy_response('H', format, column_count_of(rows.answer.emplace(ask_backend(rows, false)))));
  const std::int64_t messages = send_rows(rows, 0);
  send(Message('c'));
  // One is the header of a text, or the end of binary rows.
  return std::format("COPY {}", messages - (format.has_header || format.kind == model::CopyKind::binary ? 1 : 0));
}

std::optional<std::string> Session::take_copied() {
  while (true) {
    Received message = next_message();
    if (*is_cancelled_) throw Error(ErrorKind::cancelled, "The query was cancelled.");
    if (message.kind == 'd') return std::move(message.body);
    if (message.kind == 'c') return std::nullopt;
    if (message.kind == 'f') throw SqlError("57014", "The client gave up its COPY: " + Fields(message.body).text());
    if (message.kind != 'H' && message.kind != 'S')
      throw Broken(protocol_violation, "The rows of a COPY were expected.");
  }
}

}  // namespace lochan::pgwire
