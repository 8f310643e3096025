// LIKE and SIMILAR TO.
#include "dialect/errors.h"
#include "dialect/values/characters.h"
#include "dialect/values/regex.h"

namespace lochan::dialect {
namespace {

void check_escape(std::string_view escape) {
  if (offset_of_character(escape, 1) < escape.size())
    fail("invalid escape string", "It must be empty or one character.");
}

}  // namespace

// After a mismatch, only the last % need take more.
bool is_like(std::string_view text, std::string_view pattern, std::string_view escape) {
  check_escape(escape);
  std::optional<std::pair<std::string_view, std::string_view>> retry;
  while (true) {
    const bool is_escaped = !escape.empty() && pattern.starts_with(escape);
    if (!is_escaped && pattern.starts_with('%')) {
      pattern.remove_prefix(1);
      retry = {text, pattern};
      continue;
    }
    if (text.empty()) return pattern.empty();
    if (is_escaped) pattern.remove_prefix(escape.size());
    if (is_escaped && pattern.empty()) fail("LIKE pattern must not end with escape character");
    const std::string_view wanted = pattern.substr(0, offset_of_character(pattern, 1));
    const bool takes_any = !is_escaped && wanted == "_";
    if (takes_any || (!wanted.empty() && text.starts_with(wanted))) {
      text.remove_prefix(takes_any ? offset_of_character(text, 1) : wanted.size());
      pattern.remove_prefix(wanted.size());
    } else if (retry) {
      retry->first.remove_prefix(offset_of_character(retry->first, 1));
      std::tie(text, pattern) = *retry;
    } else {
      return false;
    }
  }
}

// Escaped quotes mark the part that SUBSTRING returns. What stands before it takes as little as it can.
std::string regex_of_similar(std::string_view pattern, std::string_view escape) {
  check_escape(escape);
  std::string out = "^(?:";
  int quotes = 0;
  int brackets = 0;
  bool is_escaped = false;
  for (const std::string_view c : split_text(pattern, std::nullopt)) {
    if (std::exchange(is_escaped, !is_escaped && c == escape)) {
      if (c != "\"" || brackets > 0) {
        out.append("\\").append(c);
      } else if (++quotes > 2) {
        fail("SQL regular expression may not contain more than two escape-double-quote separators");
      } else {
        out += quotes == 1 ? "){1,1}?(" : "){1,1}(?:";
      }
    } else if (is_escaped) {
      continue;
    } else if (brackets > 0 || c == "[") {
      const bool is_first = brackets == 1 && (out.ends_with('[') || out.ends_with("[^"));
      brackets += c == "[" ? 1 : c == "]" && !is_first ? -1 : 0;
      out += c == "\\" ? "\\\\" : c;
    } else {
      if (std::string_view("\\.^$").contains(c)) out += '\\';
      out += c == "%" ? ".*" : c == "_" ? "." : c == "(" ? "(?:" : c;
    }
  }
  return out + ")$";
}

}  // namespace lochan::dialect
