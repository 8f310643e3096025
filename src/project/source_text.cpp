#include "project/source_text.h"

#include <algorithm>
#include <cctype>
#include <format>

#include "base/text.h"

namespace lochan::project {
namespace {

constexpr auto npos = std::string_view::npos;

enum class Opening : std::uint8_t { comment, header, header_on_one_line, mistyped_header };

struct Marker {
  Opening opening = Opening::comment;
  std::size_t end = 0;  // Past the word.
};

bool is_word_byte(unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; }

// What the "/*" at `start` opens. A header taken for a comment would silently change how a table is written.
Marker read_marker(std::string_view text, std::size_t start) {
  static const Words header_words{"lochan", "lakana"};
  const std::size_t word_start = std::min(text.find_first_not_of("* \t\n", start + 2), text.size());
  std::size_t end = word_start;
  while (end < text.size() && is_word_byte(text[end])) ++end;
  const std::string word = to_lower(text.substr(word_start, end - word_start));
  const std::string_view rest = text.substr(std::min(text.find_first_not_of(" \t", end), text.size()));
  const bool ends_line = rest.empty() || rest.starts_with('\n') || rest.starts_with('#');
  if (!std::ranges::contains(header_words, word)) {
    const std::string_view next = trim(rest.substr(0, 80));
    const bool key_follows = next.substr(0, next.find_first_of(" \n")).ends_with(':');
    const bool is_near = ends_line && key_follows && !suggestion(word, header_words).empty();
    return {.opening = is_near ? Opening::mistyped_header : Opening::comment, .end = end};
  }
  if (ends_line) return {.opening = Opening::header, .end = end};
  const std::string_view next = rest.substr(0, 80);
  const bool key_follows = next.substr(0, next.find_first_of(" \n")).contains(':');
  return {.opening = key_follows ? Opening::header_on_one_line : Opening::comment, .end = end};
}

}  // namespace

std::size_t count_characters(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0U) != 0x80; });
}

std::size_t find_control_character(std::string_view text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto c = static_cast<unsigned char>(text[i]);
    const bool is_c1 = c == 0xC2 && i + 1 < text.size() && static_cast<unsigned char>(text[i + 1]) < 0xA0;
    if ((c < 0x20 && c != '\t' && c != '\n') || c == 0x7F || is_c1) return i;
  }
  return npos;
}

int count_lines(std::string_view text) { return static_cast<int>(std::ranges::count(text, '\n')); }

std::optional<std::string> clean_text(std::string_view content, FileReader& reader) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (content.starts_with(byte_order_mark)) content.remove_prefix(byte_order_mark.size());
  std::string text;
  for (const char c : content) {
    if (c == '\n' && text.ends_with('\r')) text.pop_back();
    text += c;
  }
  const std::size_t at = find_control_character(text);
  if (at == npos) return text;
  const unsigned code = static_cast<unsigned char>(text[text[at] == '\xC2' ? at + 1 : at]);
  reader.problem(1 + count_lines(text.substr(0, at)),
                 std::format("The control character U+{:04X} is not allowed. Save the file as UTF-8 text, with LF or "
                             "CRLF at the ends of lines.",
                             code));
  return std::nullopt;
}

std::optional<SqlFile> split_sql_file(std::string_view text, FileReader& reader) {
  const auto line_at = [&](std::size_t offset) { return 1 + count_lines(text.substr(0, offset)); };
  const auto skip_blanks = [&](std::size_t from) {
    return std::min(text.find_first_not_of(" \t\n", from), text.size());
  };
  SqlFile file{.header = Node{}};
  std::size_t start = skip_blanks(0);
  const Marker marker = text.substr(start).starts_with("/*") ? read_marker(text, start) : Marker{};
  if (marker.opening != Opening::comment) {
    file.header_line = line_at(start);
    file.header.reset();
    const std::size_t end = text.find("*/", marker.end);
    if (end == npos) {
      reader.problem(file.header_line, "The header never ends. Close it with '*/'.");
      return std::nullopt;
    }
    if (marker.opening != Opening::header) {
      reader.problem(file.header_line, "A header starts with '/* lochan' alone on a line. Its keys follow below.");
    } else if (end - start > header_bytes_max) {
      reader.problem(file.header_line, "The header is larger than 64 KiB. Shorten it.");
    } else {
      file.header = reader.parse(text.substr(marker.end, end - marker.end), line_at(marker.end));
    }
    start = skip_blanks(end + 2);
  }
  for (std::size_t at = text.find("/*", start); at != npos; at = text.find("/*", at + 2)) {
    if (read_marker(text, at).opening != Opening::header) continue;
    reader.problem(line_at(at), "A file has one header, before any SQL or comment. Move these keys to the top.");
    file.header.reset();
    break;
  }
  file.sql = trim(text.substr(start));
  file.sql_line = file.sql.empty() ? file.header_line : line_at(start);
  return file;
}

int line_of_table(std::string_view sql, std::string_view table) {
  std::string text = to_lower(sql);
  std::erase(text, '"');
  const std::string name = to_lower(table);
  for (std::size_t at = text.find(name); at != npos; at = text.find(name, at + 1)) {
    if ((at > 0 && is_word_byte(text[at - 1])) || is_word_byte(text[at + name.size()])) continue;
    const std::string_view before = std::string_view(text).substr(0, at);
    if (!before.substr(before.rfind('\n') + 1).contains("--")) return count_lines(before);
    at = std::min(text.find('\n', at), text.size());
  }
  return 0;
}

}  // namespace lochan::project
