#include "pgwire/messages.h"

#include <map>

#include "base/text.h"

namespace lochan::pgwire {

const char* sql_state_of(const Error& error) {
  if (const auto* own = dynamic_cast<const SqlError*>(&error)) return own->code;
  using enum ErrorKind;
  static const std::map<ErrorKind, const char*> by_kind{{schema_mismatch, "42804"},
                                                        {unauthenticated, "28P01"},
                                                        {too_many_attempts, "28000"},
                                                        {denied, "42501"},
                                                        {not_found, "42P01"},
                                                        {already_exists, "42P07"},
                                                        {conflict, "55000"},
                                                        {not_published, "55000"},
                                                        {commit_conflict, "40001"},
                                                        {too_large, "54000"},
                                                        {busy, "53300"},
                                                        {timeout, "57014"},
                                                        {cancelled, "57014"},
                                                        {out_of_memory, "53200"},
                                                        {worker_lost, "58000"},
                                                        {storage, "58030"},
                                                        {corrupt, "XX001"}};
  if (std::string_view(error.what()).contains("a value is required, but it is NULL")) return "23502";
  if (error.kind() != invalid) return by_kind.contains(error.kind()) ? by_kind.at(error.kind()) : "XX000";
  // The engine tells its own kinds only in its words.
  static constexpr auto by_words =
      std::to_array<std::pair<std::string_view, const char*>>({{"syntax error", "42601"},
                                                               {"unterminated", "42601"},
                                                               {"division by zero", "22012"},
                                                               {"invalid input syntax for type date", "22007"},
                                                               {"invalid input syntax for type time", "22007"},
                                                               {"invalid input syntax for type interval", "22007"},
                                                               {"invalid input syntax", "22P02"},
                                                               {"invalid regular expression", "2201B"},
                                                               {"date/time field value out of range", "22008"},
                                                               {"timestamp out of range", "22008"},
                                                               {"out of range", "22003"},
                                                               {"overflow", "22003"},
                                                               {"Overflow", "22003"},
                                                               {"value too long", "22001"},
                                                               {"More than one row", "21000"},
                                                               {"is not supported", not_supported},
                                                               {"does not exist", "42883"},
                                                               {"Conversion Error", "22P02"},
                                                               {"Out of Range Error", "22003"},
                                                               {"Invalid Input Error", "22023"},
                                                               {"Referenced column", "42703"},
                                                               {"does not have a column", "42703"},
                                                               {"Function with name", "42883"},
                                                               {"No function matches", "42883"},
                                                               {"Ambiguous reference", "42702"},
                                                               {"GROUP BY clause", "42803"},
                                                               {"is not allowed", not_supported}});
  const std::string_view first_line =
      std::string_view(error.what()).substr(0, std::string_view(error.what()).find('\n'));
  const auto* found = std::ranges::find_if(by_words, [&](const auto& each) { return first_line.contains(each.first); });
  return found == by_words.end() ? "42000" : found->second;
}

std::string_view Fields::bytes(std::size_t count) {
  if (count > rest_.size()) throw SqlError(protocol_violation, "A message ends early.");
  return std::exchange(rest_, rest_.substr(count)).substr(0, count);
}

std::string Fields::text() {
  std::string content(bytes(rest_.find('\0')));
  bytes(1);
  if (!is_utf8(content)) throw SqlError("22021", "A text is not UTF-8.", "Set the client's encoding to UTF-8.");
  return content;
}

Message& Message::bytes(std::string_view content) {
  body_ += content;
  return *this;
}

Message& Message::text(std::string_view content) {
  return bytes(content.substr(0, content.find('\0'))).number<char>(0);
}

std::string Message::framed() const {
  return kind_ + Message(0).number(static_cast<std::uint32_t>(body_.size() + 4)).body_ + body_;
}

// The engine quotes the statement that it got, which is not the one that the client wrote.
Message report(std::string_view severity, const Error& error) {
  std::string_view text = error.what();
  text = trim(text.substr(0, text.find("\nLINE ")));
  const std::size_t line_end = std::min(text.find('\n'), text.size());
  std::string_view first_line = text.substr(0, line_end);
  constexpr std::string_view kind_end = " Error: ";
  if (const std::size_t place = first_line.find(kind_end); place < 20)
    first_line.remove_prefix(place + kind_end.size());
  return report('E', severity, sql_state_of(error), first_line,
                error.hint().empty() ? trim(text.substr(line_end)) : error.hint());
}

Message report(char kind, std::string_view severity, std::string_view code, std::string_view text,
               std::string_view hint) {
  Message message(kind);
  message.bytes("S").text(severity).bytes("V").text(severity).bytes("C").text(code).bytes("M").text(text);
  if (!hint.empty()) message.bytes("H").text(hint);
  return std::move(message.number<char>(0));
}

}  // namespace lochan::pgwire
