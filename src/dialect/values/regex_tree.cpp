#include "dialect/values/regex_tree.h"

#include <utf8proc.h>

#include <algorithm>
#include <map>

#include "dialect/errors.h"
#include "dialect/values/characters.h"

namespace lochan::dialect {
namespace {

using Appetite = RegexNode::Appetite;
using CharacterClass = bool (*)(char32_t);

bool is_decimal_digit(char32_t c) { return c >= '0' && c <= '9'; }

bool is_white_space(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return (c >= '\t' && c <= '\r') || c == 0x85 ||
         (category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP);
}

bool is_control(char32_t c) { return c < ' ' || (c >= 0x7F && c < 0xA0); }

bool is_punctuation(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return category >= UTF8PROC_CATEGORY_PC && category <= UTF8PROC_CATEGORY_SO;
}

const std::map<std::u32string, CharacterClass, std::less<>>& character_classes() {
  static const std::map<std::u32string, CharacterClass, std::less<>> classes{
      {U"alpha", is_alphabetic},
      {U"alnum", is_alphanumeric},
      {U"digit", is_decimal_digit},
      {U"space", is_white_space},
      {U"word", is_word_character},
      {U"cntrl", is_control},
      {U"punct", is_punctuation},
      {U"upper", [](char32_t c) { return utf8proc_isupper(static_cast<utf8proc_int32_t>(c)) != 0; }},
      {U"lower",
       [](char32_t c) { return utf8proc_category(static_cast<utf8proc_int32_t>(c)) == UTF8PROC_CATEGORY_LL; }},
      {U"blank", [](char32_t c) { return c == ' ' || c == '\t'; }},
      {U"ascii", [](char32_t c) { return c < 0x80; }},
      {U"print", [](char32_t c) { return !is_control(c); }},
      {U"graph", [](char32_t c) { return !is_control(c) && !is_white_space(c); }},
      {U"xdigit", [](char32_t c) { return c < 0x80 && std::isxdigit(static_cast<int>(c)) != 0; }}};
  return classes;
}

class RegexParser {
  using Kind = RegexNode::Kind;

 public:
  RegexParser(std::string_view pattern, std::string_view flags) : pattern_(decoded(pattern)), rest_(pattern_) {
    for (const char flag : flags) set_option(static_cast<unsigned char>(flag));
    if (!is_literal_ && take(U"***=")) is_literal_ = true;
    if (is_literal_) return;
    take(U"***:");
    if (rest_.size() < 3 || !rest_.starts_with(U"(?") || !is_alphabetic(rest_[2])) return;
    for (rest_.remove_prefix(2); !take(U")");) set_option(next());
  }

  RegexTree run() {
    RegexTree tree;
    while (is_literal_ && !rest_.empty()) tree.root.parts.push_back(single(next()));
    if (!is_literal_) tree.root = choice();
    if (!rest_.empty()) reject("parentheses () not balanced");
    tree.group_count = group_count_;
    return tree;
  }

 private:
  [[noreturn]] static void reject(std::string_view cause) {
    fail(std::format("invalid regular expression: {}", cause));
  }

  bool take(std::u32string_view text) { return rest_.starts_with(text) && (rest_.remove_prefix(text.size()), true); }

  char32_t next() {
    if (rest_.empty()) reject("it ends early");
    return std::exchange(rest_, rest_.substr(1)).front();
  }

  void set_option(char32_t option) {
    const auto is_among = [&](std::u32string_view options) { return options.contains(option); };
    if (is_among(U"be")) refuse("The basic or extended syntax of regular expressions");
    if (!is_among(U"cimnpqstwxg")) reject("unknown option");
    if (is_among(U"ci")) ignores_case_ = option == 'i';
    if (is_among(U"tx")) is_spaced_ = option == 'x';
    if (option == 'q') is_literal_ = true;
    if (!is_among(U"mnpsw")) return;
    stops_at_lines_ = is_among(U"mnp");
    anchors_at_lines_ = is_among(U"mnw");
  }

  void skip_spaces() {
    while (is_spaced_ && !rest_.empty() && (is_white_space(rest_[0]) || rest_[0] == '#'))
      rest_.remove_prefix(rest_[0] == '#' ? std::min(rest_.find('\n'), rest_.size()) : 1);
  }

  static RegexNode around(Kind kind, std::vector<RegexNode> parts) {
    RegexNode node{.kind = kind, .parts = std::move(parts)};
    for (const RegexNode& part : node.parts) {
      if (node.appetite == Appetite::none) node.appetite = part.appetite;
      node.has_groups = node.has_groups || part.has_groups;
    }
    return node;
  }

  static RegexNode around(Kind kind, RegexNode part) {
    std::vector<RegexNode> parts;
    parts.push_back(std::move(part));
    return around(kind, std::move(parts));
  }

  RegexNode choice() {
    if (++depth_ > 200) reject("it nests too deeply");
    std::vector<RegexNode> branches;
    do {
      std::vector<RegexNode> parts;
      while (skip_spaces(), !rest_.empty() && rest_[0] != '|' && rest_[0] != ')') parts.push_back(quantified(atom()));
      branches.push_back(around(Kind::sequence, std::move(parts)));
    } while (take(U"|"));
    --depth_;
    if (branches.size() == 1) return std::move(branches.front());
    RegexNode node = around(Kind::choice, std::move(branches));
    node.appetite = Appetite::longest;
    return node;
  }

  int count() {
    int number = 0;
    while (!rest_.empty() && is_decimal_digit(rest_[0]) && number <= 255)
      number = (number * 10) + static_cast<int>(next() - '0');
    if (number > 255) reject("invalid repetition count(s)");
    return number;
  }

  [[nodiscard]] bool is_at_bound() const { return rest_.size() > 1 && rest_[0] == '{' && is_decimal_digit(rest_[1]); }

  RegexNode quantified(RegexNode part) {
    skip_spaces();
    if (part.kind == Kind::anchor || part.kind == Kind::look) return part;
    if (rest_.empty() || (!is_at_bound() && !std::u32string_view(U"*+?").contains(rest_[0]))) return part;
    const char32_t mark = next();
    RegexNode node = around(Kind::repeat, std::move(part));
    node.least = mark == '{' ? count() : mark == '+' ? 1 : 0;
    node.most = mark == '?' ? 1 : -1;
    const bool is_exact = mark == '{' && !take(U",");
    if (mark == '{' && !rest_.starts_with('}')) node.most = count();
    if (is_exact) node.most = node.least;
    if (mark == '{' && (!take(U"}") || (node.most >= 0 && node.most < node.least)))
      reject("invalid repetition count(s)");
    const Appetite appetite = take(U"?") ? Appetite::shortest : Appetite::longest;
    if (!is_exact) node.appetite = appetite;
    return node;
  }

  [[nodiscard]] RegexNode of_set(CharacterSet set) const {
    set.ignores_case = ignores_case_;
    if (set.is_inverted && stops_at_lines_) set.ranges.emplace_back('\n', '\n');
    for (char32_t c = 0; c < set.ascii.size(); ++c) set.ascii[c] = set.holds(c);
    return {.kind = Kind::set, .set = std::move(set)};
  }

  [[nodiscard]] RegexNode single(char32_t c) const { return of_set({.ranges = {{c, c}}}); }

  RegexNode atom() {
    if (is_at_bound() || std::u32string_view(U"*+?").contains(rest_[0])) reject("quantifier operand invalid");
    if (take(U"[[:<:]]")) return {.kind = Kind::anchor, .mark = 'm'};
    if (take(U"[[:>:]]")) return {.kind = Kind::anchor, .mark = 'M'};
    const char32_t c = next();
    if (c == '(') return parenthesised();
    if (c == '[') return bracketed();
    if (c == '.') return of_set({.is_inverted = true});
    if (c == '^' || c == '$')
      return {.kind = Kind::anchor, .mark = anchors_at_lines_ ? static_cast<char>(c) : c == '^' ? 'A' : 'Z'};
    if (c != '\\') return single(c);
    if (!rest_.empty() && std::u32string_view(U"AZmMyY").contains(rest_[0]))
      return {.kind = Kind::anchor, .mark = static_cast<char>(next())};
    CharacterSet set;
    return take_class(set) ? of_set(std::move(set)) : single(escaped());
  }

  RegexNode parenthesised() {
    const char look = take(U"?=") ? '=' : take(U"?!") ? '!' : take(U"?<=") ? '<' : take(U"?<!") ? '>' : 0;
    const int group = look != 0 || take(U"?:") || look_depth_ > 0 ? 0 : ++group_count_;
    look_depth_ += look != 0 ? 1 : 0;
    RegexNode node = around(look != 0 ? Kind::look : Kind::group, choice());
    look_depth_ -= look != 0 ? 1 : 0;
    if (!take(U")")) reject("parentheses () not balanced");
    node.mark = look;
    node.group = group;
    node.has_groups = node.has_groups || group != 0;
    if (look != 0) node.appetite = Appetite::none;
    return node;
  }

  // After a backslash.
  bool take_class(CharacterSet& set) {
    const std::size_t place = rest_.empty() ? std::u32string_view::npos : std::u32string_view(U"dswDSW").find(rest_[0]);
    if (place == std::u32string_view::npos) return false;
    set.classes.emplace_back(std::array{is_decimal_digit, is_white_space, is_word_character}.at(place % 3), place < 3);
    next();
    return true;
  }

  char32_t escaped() {
    const char32_t c = next();
    if (const std::size_t place = std::u32string_view(U"abBefnrtv").find(c); place != std::u32string_view::npos)
      return "\a\b\\\x1b\f\n\r\t\v"[place];
    if (is_decimal_digit(c)) refuse("A back reference or octal escape in a regular expression");
    if (c != 'x' && c != 'u' && c != 'U')
      return c < 0x80 && is_alphabetic(c) ? (reject("invalid escape \\ sequence"), c) : c;
    const std::size_t size = c == 'x' ? rest_.find_first_not_of(U"0123456789abcdefABCDEF") : c == 'u' ? 4 : 8;
    const auto code = based_integer("0x" + encoded(rest_.substr(0, size)));
    if (!code || *code > 0x10FFFF) reject("invalid escape \\ sequence");
    rest_.remove_prefix(std::min(size, rest_.size()));
    return static_cast<char32_t>(*code->small());
  }

  RegexNode bracketed() {
    CharacterSet set{.is_inverted = take(U"^")};
    for (bool is_first = true; is_first || !take(U"]"); is_first = false) {
      if (rest_.starts_with(U"[.") || rest_.starts_with(U"[=")) refuse("A collating element in a regular expression");
      if (take(U"[:")) {
        const std::u32string_view name = rest_.substr(0, rest_.find(U":]"));
        const auto found =
            character_classes().find(ignores_case_ && (name == U"upper" || name == U"lower") ? U"alpha" : name);
        if (found == character_classes().end() || !take(name) || !take(U":]")) reject("invalid character class");
        set.classes.emplace_back(found->second, true);
        continue;
      }
      const bool is_escape = take(U"\\");
      if (is_escape && take_class(set)) continue;
      const char32_t first = is_escape ? escaped() : next();
      const bool is_range = !rest_.starts_with(U"-]") && take(U"-");
      const char32_t last = !is_range ? first : take(U"\\") ? escaped() : next();
      if (last < first) reject("invalid character range");
      set.ranges.emplace_back(first, last);
    }
    return of_set(std::move(set));
  }

  std::u32string pattern_;
  std::u32string_view rest_;
  bool ignores_case_ = false, is_spaced_ = false, is_literal_ = false, stops_at_lines_ = false,
       anchors_at_lines_ = false;
  int group_count_ = 0, depth_ = 0, look_depth_ = 0;
};

}  // namespace

bool is_word_character(char32_t c) { return c == '_' || is_alphanumeric(c); }

bool CharacterSet::holds(char32_t c) const {
  const auto is_in_range = [&](char32_t each) {
    return std::ranges::any_of(ranges, [&](auto range) { return each >= range.first && each <= range.second; });
  };
  return is_inverted !=
         (is_in_range(c) || (ignores_case && (is_in_range(lower_case(c)) || is_in_range(upper_case(c)))) ||
          std::ranges::any_of(classes, [&](auto each) { return each.first(c) == each.second; }));
}

RegexTree parse_regex(std::string_view pattern, std::string_view flags) { return RegexParser(pattern, flags).run(); }

}  // namespace lochan::dialect
