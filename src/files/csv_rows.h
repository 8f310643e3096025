#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "files/cursor.h"
#include "files/input.h"

namespace lochan::files {

struct CsvField {
  std::string_view text;  // Without its quotes.
  std::int64_t line = 0;
  bool is_quoted = false;

  [[nodiscard]] bool is_empty() const { return without_padding(text).empty(); }
};

struct CsvDialect {
  char delimiter = ',';
  bool is_padded = false;  // Spaces around unquoted fields are layout, not data.
};

// Splits a file into rows of fields as RFC 4180 does, and allows spaces around a quoted field.
class CsvRows {
 public:
  CsvRows(Input& input, CsvDialect dialect, std::int64_t lines_to_skip);

  // Moves to the next row that has more than delimiters and spaces; false at the end.
  bool next();

  // Valid until the next row.
  [[nodiscard]] std::span<const CsvField> fields() const { return fields_; }
  [[nodiscard]] std::int64_t line() const { return fields_.front().line; }

  // Passed over on the way to this row.
  [[nodiscard]] std::int64_t empty_rows_before() const { return empty_rows_before_; }

 private:
  void skip_line();
  bool split_row();
  bool take_quoted(Cursor& cursor, CsvField& field, std::int64_t& line);
  std::string_view unescape(std::string_view text);
  [[nodiscard]] bool ends_field(char c) const { return ends_field_[static_cast<unsigned char>(c)]; }

  Input& input_;
  CsvDialect dialect_;
  TextWindow window_;
  std::array<bool, 256> ends_field_{};
  std::vector<CsvField> fields_;
  std::string unescaped_;
  std::int64_t next_line_ = 1;
  std::int64_t empty_rows_before_ = 0;
};

}  // namespace lochan::files
