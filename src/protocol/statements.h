// Divides SQL into statements and tokens, as PostgreSQL does.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace lochan::protocol {

struct Token {
  enum class Kind : std::uint8_t { word, name, text, number, parameter, other, broken };
  Kind kind = Kind::other;
  std::string value;  // A word or number in lower case; a name or text without its quotes and escapes.
  std::size_t offset = 0, end = 0;
};

struct Statement {
  // Whether the words stand at that place. They are separated by spaces.
  [[nodiscard]] bool has(std::size_t place, std::string_view words) const;
  [[nodiscard]] std::size_t parameter_count() const;
  // The tag of a statement that changes a table, such as "UPDATE"; empty for any other.
  [[nodiscard]] std::string writing_verb() const;

  std::string sql;
  std::vector<Token> tokens;  // Without comments.
  bool has_semicolon = false;
};

// Empty ones are left out.
std::vector<Statement> split_statements(std::string_view sql);

}  // namespace lochan::protocol
