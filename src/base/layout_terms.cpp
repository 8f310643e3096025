#include "base/layout_terms.h"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace lochan {
namespace {

std::string unquoted(std::string_view text) {
  text = trim(text);
  if (text.size() < 2 || !text.starts_with('"') || !text.ends_with('"')) return std::string(text);
  std::string name;
  for (std::size_t at = 1; at + 1 < text.size(); at += text[at] == '"' ? 2 : 1) name += text[at];
  return name;
}

bool take_last_word(std::string_view& text, std::string_view word) {
  const std::size_t space = text.find_last_of(" \t");
  if (space == std::string_view::npos || to_lower(text.substr(space + 1)) != word) return false;
  text = trim(text.substr(0, space));
  return true;
}

}  // namespace

std::vector<std::string> split_terms(std::span<const std::string> texts) {
  std::vector<std::string> terms;
  std::string term;
  int depth = 0;
  bool is_quoted = false;
  for (const char c : join(texts, ",") + ',') {
    if (c == '"') is_quoted = !is_quoted;
    if (!is_quoted && c == '(') ++depth;
    if (!is_quoted && c == ')') --depth;
    if (c != ',' || is_quoted || depth != 0) {
      term += c;
    } else if (const std::string whole = std::exchange(term, {}); !trim(whole).empty()) {
      terms.emplace_back(trim(whole));
    }
  }
  if (term.empty()) return terms;
  term.pop_back();
  throw Error(ErrorKind::invalid, std::format("{} has a bracket or a quote that is not closed.", excerpt(term)));
}

PartitionTerm parse_partition_term(std::string_view text) {
  text = trim(text);
  const std::size_t bracket = text.find('(');
  if (text.starts_with('"') || bracket == std::string_view::npos)
    return {.column = unquoted(text), .transform = "identity"};
  const Error unknown(ErrorKind::invalid, std::format("{} is not a way to partition.", excerpt(text)),
                      "Write a column, year(c), month(c), day(c), hour(c), bucket(N, c) or truncate(N, c).");
  if (!text.ends_with(')')) throw Error(unknown);
  std::string name = to_lower(unquoted(text.substr(0, bracket)));
  if (name.ends_with('s')) name.pop_back();  // Spark writes days(ts).
  auto arguments = split_terms(std::array{std::string(text.substr(bracket + 1, text.size() - bracket - 2))});
  static constexpr auto plain = std::to_array<std::string_view>({"identity", "year", "month", "day", "hour", "void"});
  if (std::ranges::contains(plain, name) && arguments.size() == 1)
    return {.column = unquoted(arguments[0]), .transform = name};
  if ((name != "bucket" && name != "truncate") || arguments.size() != 2) throw Error(unknown);
  if (!parse_integer(arguments[0])) std::swap(arguments[0], arguments[1]);  // Trino puts the number last.
  const std::int64_t number = parse_integer(arguments[0]).value_or(0);
  if (number < 1 || !std::in_range<int>(number)) throw Error(unknown);
  return {.column = unquoted(arguments[1]), .transform = std::format("{}[{}]", name, number)};
}

SortTerm parse_sort_term(std::string_view text) {
  SortTerm term;
  text = trim(text);
  std::string_view rest = text;
  const bool says_first = take_last_word(rest, "first");
  if ((says_first || take_last_word(rest, "last")) && take_last_word(rest, "nulls")) {
    term.has_nulls_first = says_first;
    text = rest;
  }
  term.is_descending = take_last_word(text, "desc");
  if (!term.is_descending) take_last_word(text, "asc");
  if (!text.starts_with('"') && text.contains('(')) {
    throw Error(ErrorKind::invalid,
                std::format("A table is sorted by plain columns, and {} is not one.", excerpt(text)),
                "Write a column, with desc or nulls first after it if need be.");
  }
  term.column = unquoted(text);
  return term;
}

}  // namespace lochan
