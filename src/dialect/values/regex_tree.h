// PostgreSQL's regular expressions, parsed.
#pragma once

#include <bitset>
#include <string>
#include <vector>

namespace lochan::dialect {

struct CharacterSet {
  [[nodiscard]] bool contains(char32_t c) const { return c < ascii.size() ? ascii[c] : holds(c); }
  [[nodiscard]] bool holds(char32_t c) const;

  std::vector<std::pair<char32_t, char32_t>> ranges;
  std::vector<std::pair<bool (*)(char32_t), bool>> classes;  // Each with the answer that puts a character in the set.
  bool is_inverted = false, ignores_case = false;
  std::bitset<128> ascii;  // What `holds` says of these.
};

struct RegexNode {
  enum class Kind : std::uint8_t { set, sequence, choice, repeat, group, anchor, look };
  // Whether it takes as much as it can, or as little. That of the first part with any holds for the whole.
  enum class Appetite : std::uint8_t { none, longest, shortest };

  Kind kind = Kind::sequence;
  std::vector<RegexNode> parts;
  CharacterSet set;
  int least = 0, most = 0;  // Of a repeat, where -1 is no limit.
  int group = 0;
  char mark = 0;  // Of an anchor, one of AZ^$mMyY. A look has = or ! ahead, and < or > for those behind.
  Appetite appetite = Appetite::none;
  bool has_groups = false;
};

struct RegexTree {
  RegexNode root;
  int group_count = 0;
};

RegexTree parse_regex(std::string_view pattern, std::string_view flags);
bool is_word_character(char32_t c);

}  // namespace lochan::dialect
