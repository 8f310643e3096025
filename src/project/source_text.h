#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "project/yaml.h"

// From a file's bytes to its header and SQL. Private to this library.
namespace lochan::project {

inline constexpr std::size_t header_bytes_max = std::size_t{64} << 10U;

// All of these take UTF-8.
std::size_t count_characters(std::string_view text);
std::size_t find_control_character(std::string_view text);  // Tab and line feed do not count.
int count_lines(std::string_view text);                     // The number of line feeds.

// The content without a byte order mark, with LF for CRLF. Unset, with a problem, if it holds control characters.
std::optional<std::string> clean_text(std::string_view content, FileReader& reader);

struct SqlFile {
  std::optional<Node> header;  // A null node if there is none; unset if it is broken.
  int header_line = 1;
  std::string sql;
  int sql_line = 1;
};

// Unset, with a problem, if there is no telling where the SQL starts.
std::optional<SqlFile> split_sql_file(std::string_view text, FileReader& reader);

// The line, from 0, on which the SQL seems to name the table. Only for messages.
int line_of_table(std::string_view sql, std::string_view table);

}  // namespace lochan::project
