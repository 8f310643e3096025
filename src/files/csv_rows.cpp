#include "files/csv_rows.h"

#include <algorithm>
#include <format>

#include "base/text.h"

namespace lochan::files {
namespace {

// False if the text ends before the line is known to: a CR at its end may have an LF to come.
bool take_line_end(Cursor& cursor, bool is_last) {
  if (cursor.take('\n')) return true;
  cursor.take('\r');
  if (cursor.done()) return is_last;
  cursor.take('\n');
  return true;
}

}  // namespace

CsvRows::CsvRows(Input& input, CsvDialect dialect, std::int64_t lines_to_skip)
    : input_(input), dialect_(dialect), window_(input) {
  for (const char c : {dialect.delimiter, '\n', '\r'}) ends_field_[static_cast<unsigned char>(c)] = true;
  while (next_line_ <= lines_to_skip && !(window_.is_last() && window_.text().empty())) skip_line();
}

void CsvRows::skip_line() {
  for (;; window_.extend(next_line_)) {
    Cursor cursor(window_.text());
    cursor.take_while([](char c) { return c != '\n' && c != '\r'; });
    if (!take_line_end(cursor, window_.is_last())) continue;
    window_.skip(window_.text().size() - cursor.rest().size());
    ++next_line_;
    return;
  }
}

bool CsvRows::next() {
  empty_rows_before_ = 0;
  while (!window_.is_last() || !window_.text().empty()) {
    if (!split_row()) {
      window_.extend(next_line_);
    } else if (std::ranges::any_of(fields_,
                                   [](const CsvField& field) { return field.is_quoted || !field.is_empty(); })) {
      return true;
    } else {
      ++empty_rows_before_;
    }
  }
  return false;
}

// False if the window ends inside the row.
bool CsvRows::split_row() {
  const std::string_view text = window_.text();
  fields_.clear();
  unescaped_.clear();
  if (unescaped_.capacity() < text.size())
    unescaped_.reserve(text.size());  // Fields point into it, so it must not move.
  Cursor cursor(text);
  std::int64_t line = next_line_;
  do {
    if (fields_.size() == columns_max) {
      throw input_.error_at(next_line_, std::format("The row has more than {}.", counted(columns_max, "field")),
                            "Check --delimiter, or split the file into narrower ones.", ErrorKind::too_large);
    }
    CsvField& field = fields_.emplace_back();
    field.line = line;
    if (cursor.peek() == '"' || cursor.peek() == ' ') {
      Cursor inside = cursor;  // A copy, so that the common path keeps its cursor in registers.
      if (!take_quoted(inside, field, line)) return false;
      if (field.is_quoted) {
        cursor = inside;
        continue;
      }
    }
    field.text = cursor.take_while([this](char c) { return !ends_field(c); });
    if (dialect_.is_padded) field.text = without_padding(field.text);
  } while (cursor.take(dialect_.delimiter));
  if (!take_line_end(cursor, window_.is_last())) return false;
  window_.take_row(text.size() - cursor.rest().size(), next_line_);
  next_line_ = line + 1;
  return true;
}

// Leaves the field unquoted if it turns out not to be quoted. False if the window ends inside it.
bool CsvRows::take_quoted(Cursor& cursor, CsvField& field, std::int64_t& line) {
  const auto is_padding = [this](char c) { return c == ' ' && c != dialect_.delimiter; };
  cursor.take_while(is_padding);
  const Cursor opening = cursor;
  if (!cursor.take('"')) return true;
  const std::string_view rest = cursor.rest();
  const auto first_line = [&] { return excerpt(opening.rest().substr(0, opening.rest().find_first_of("\r\n"))); };
  std::size_t end = rest.find('"');
  const std::size_t first_quote = end;
  while (end < rest.size() - 1 && rest[end + 1] == '"') end = rest.find('"', end + 2);
  if (end == std::string_view::npos) {
    if (!window_.is_last()) return false;
    throw input_.error_at(
        line, std::format("The quote that opens field {}, {}, is never closed.", fields_.size(), first_line()),
        "Close it. A quote inside a quoted field is written twice.");
  }
  const std::string_view content = rest.substr(0, end);
  cursor = Cursor(rest.substr(end + 1));
  cursor.take_while(is_padding);
  if (!cursor.done() && !ends_field(cursor.peek())) {
    // Many programs write tab-separated text without any quoting.
    if (dialect_.delimiter == '\t' && std::ranges::none_of(content, [this](char c) { return ends_field(c); }))
      return true;
    throw input_.error_at(line,
                          std::format("Field {}, {}, goes on after its closing quote.", fields_.size(), first_line()),
                          "Write a quote inside a quoted field twice, close an open one, or check --delimiter.");
  }
  if (content.contains('\n') || content.contains('\r')) line += count_line_ends(content);
  field.text = first_quote == end ? content : unescape(content);
  field.is_quoted = true;
  return true;
}

std::string_view CsvRows::unescape(std::string_view text) {
  const std::size_t start = unescaped_.size();
  for (auto quote = text.find('"'); quote != std::string_view::npos; quote = text.find('"')) {
    unescaped_ += text.substr(0, quote + 1);
    text.remove_prefix(quote + 2);
  }
  unescaped_ += text;
  return std::string_view(unescaped_).substr(start);
}

}  // namespace lochan::files
