#include "protocol/statements.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <ranges>

#include "base/error.h"
#include "base/text.h"

namespace lochan::protocol {
namespace {

constexpr std::int64_t parameters_max = 65'535;

bool is_in_word(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || static_cast<unsigned char>(c) >= 0x80;
}

bool is_decimal(char c) { return c >= '0' && c <= '9'; }

// Takes up to `size_max` digits from the front. Absent if there are fewer than `size_min`.
std::optional<std::uint32_t> take_code(std::string_view& text, int base, std::size_t size_min, std::size_t size_max) {
  std::uint32_t code = 0;
  const std::string_view digits = text.substr(0, size_max);
  const auto size =
      static_cast<std::size_t>(std::from_chars(digits.begin(), digits.end(), code, base).ptr - digits.begin());
  text.remove_prefix(size);
  return size >= size_min ? std::optional(code) : std::nullopt;
}

// A surrogate, or a number beyond Unicode, gives a zero, which no text may hold.
std::string character(std::uint32_t code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  if (!utf8proc_codepoint_valid(static_cast<utf8proc_int32_t>(code))) return {'\0'};
  return {bytes.begin(), bytes.begin() + utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), bytes.data())};
}

// Those of E'…', or with `is_unicode` of U&'…'. Absent if one is not valid.
std::optional<std::string> without_escapes(std::string_view rest, bool is_unicode) {
  std::string text;
  const auto take = [&](char c) { return rest.starts_with(c) && (rest.remove_prefix(1), true); };
  while (!rest.empty()) {
    const bool is_escape = take('\\');
    if (is_escape && rest.empty()) return std::nullopt;
    const char c = rest[0];
    if (is_escape && c != '\\' && (is_unicode || c == 'u' || c == 'U')) {
      const std::size_t size = is_unicode ? take('+') ? 6 : 4 : take('u') ? 4 : (take('U'), 8);
      const auto code = take_code(rest, 16, size, size);
      if (!code) return std::nullopt;
      text += character(*code);
    } else if (is_escape &&
               ((c >= '0' && c <= '7') || (c == 'x' && rest.size() > 1 && std::isxdigit(rest[1] & 0x7F) != 0))) {
      text += static_cast<char>(*(take('x') ? take_code(rest, 16, 1, 2) : take_code(rest, 8, 1, 3)));
    } else {
      const std::size_t place = is_escape ? std::string_view("bfnrtv").find(c) : std::string_view::npos;
      text += place == std::string_view::npos ? c : "\b\f\n\r\t\v"[place];
      rest.remove_prefix(1);
    }
  }
  return is_utf8(text) && !text.contains('\0') ? std::optional(text) : std::nullopt;
}

class Scanner {
 public:
  explicit Scanner(std::string_view sql) : sql_(sql) {}

  std::optional<Token> next() {
    Token token{.offset = at_};
    if (!skip_blanks()) token.kind = Token::Kind::broken;
    if (at_ == sql_.size() && token.kind != Token::Kind::broken) return std::nullopt;
    if (at_ < sql_.size()) {
      token.offset = at_;
      read(token);
    }
    token.end = at_;
    return token;
  }

 private:
  [[nodiscard]] bool starts(std::string_view text) const { return sql_.substr(at_).starts_with(text); }
  [[nodiscard]] char ahead(std::size_t count) const { return at_ + count < sql_.size() ? sql_[at_ + count] : '\0'; }

  void read(Token& token) {
    const int letter = std::tolower(static_cast<unsigned char>(ahead(0)));
    const bool is_unicode = letter == 'u' && ahead(1) == '&' && (ahead(2) == '\'' || ahead(2) == '"');
    const bool has_prefix = (letter == 'e' || letter == 'n') && ahead(1) == '\'';
    at_ += is_unicode ? 2 : has_prefix ? 1 : 0;
    if (starts("'") || starts("\"")) {
      token.kind = starts("'") ? Token::Kind::text : Token::Kind::name;
      auto value = quoted(letter == 'e');
      if (value && (is_unicode || letter == 'e')) value = without_escapes(*value, is_unicode);
      if (!value) token.kind = Token::Kind::broken;
      token.value = std::move(value).value_or("");
    } else if (starts("$")) {
      after_dollar(token);
    } else if (is_decimal(ahead(0)) || (ahead(0) == '.' && is_decimal(ahead(1)))) {
      token.kind = Token::Kind::number;
      token.value = to_lower(number());
    } else if (is_in_word(sql_[at_])) {
      token.kind = Token::Kind::word;
      token.value = to_lower(take_while([](char c) { return is_in_word(c) || c == '$'; }));
    } else {
      token.value = sql_.substr(at_, mark_size());
      at_ += token.value.size();
    }
  }

  std::string_view take_while(bool (*belongs)(char)) {
    const std::size_t start = at_;
    while (at_ < sql_.size() && belongs(sql_[at_])) ++at_;
    return sql_.substr(start, at_ - start);
  }

  // With any letters that follow it, which make it no number but must not become an alias.
  std::string_view number() {
    const std::size_t start = at_;
    take_while(is_in_word);
    if (starts(".")) ++at_;
    take_while(is_in_word);
    const bool has_exponent = (sql_[at_ - 1] == 'e' || sql_[at_ - 1] == 'E') && to_lower(sql_.substr(start, 2)) != "0x";
    if (has_exponent && (starts("-") || starts("+"))) ++at_;
    take_while(is_in_word);
    return sql_.substr(start, at_ - start);
  }

  // An operator ends before a comment. It ends in a sign only if it has a character that standard SQL does not use.
  [[nodiscard]] std::size_t mark_size() const {
    constexpr std::size_t operator_size_max = 63;
    if (starts("::") || starts(":=")) return 2;
    std::string_view mark = sql_.substr(at_, operator_size_max);
    mark = mark.substr(0, mark.find_first_not_of("+-*/<>=~!@#%^&|?"));
    mark = mark.substr(0, std::min(mark.find("--"), mark.find("/*")));
    if (mark.find_first_of("~!@#%^&|?") == std::string_view::npos)
      mark = mark.substr(0, mark.find_last_not_of("+-") + 1);
    return std::max<std::size_t>(mark.size(), 1);
  }

  // False if a comment does not end.
  bool skip_blanks() {
    int depth = 0;
    while (at_ < sql_.size()) {
      if (starts("/*") || (depth > 0 && starts("*/"))) {
        depth += starts("/*") ? 1 : -1;
        at_ += 2;
      } else if (depth == 0 && starts("--")) {
        take_while([](char c) { return c != '\n' && c != '\r'; });
      } else if (depth > 0 || std::isspace(static_cast<unsigned char>(sql_[at_])) != 0) {
        ++at_;
      } else {
        break;
      }
    }
    return depth == 0;
  }

  // A text goes on if another follows it on a later line.
  bool goes_on() {
    const std::size_t end = at_;
    skip_blanks();
    if (starts("'") && sql_.substr(end, at_ - end).contains('\n')) return ++at_, true;
    at_ = end;
    return false;
  }

  // Its backslashes stay. Absent if it does not end.
  std::optional<std::string> quoted(bool has_escapes) {
    const char quote = sql_[at_++];
    std::string value;
    while (at_ < sql_.size()) {
      const char c = sql_[at_++];
      if (c == quote && ahead(0) != quote) {
        if (quote == '"' || !goes_on()) return value;
        continue;
      }
      value += c;
      if (c == quote) ++at_;
      if (c == '\\' && has_escapes && at_ < sql_.size()) value += sql_[at_++];
    }
    return std::nullopt;
  }

  void after_dollar(Token& token) {
    ++at_;
    token.value = take_while(is_in_word);
    token.kind = parse_integer(token.value) ? Token::Kind::parameter : Token::Kind::broken;
    if (token.kind == Token::Kind::parameter || !starts("$")) return;
    const std::string quote = '$' + token.value + '$';
    const std::size_t end = std::min(sql_.find(quote, ++at_), sql_.size());
    if (end < sql_.size()) token.kind = Token::Kind::text;
    token.value = sql_.substr(at_, end - at_);
    at_ = std::min(end + quote.size(), sql_.size());
  }

  std::string_view sql_;
  std::size_t at_ = 0;
};

}  // namespace

bool Statement::has(std::size_t place, std::string_view words) const {
  for (const auto word : std::views::split(words, ' ')) {
    if (place >= tokens.size() || tokens[place].kind != Token::Kind::word ||
        tokens[place].value != std::string_view(word))
      return false;
    ++place;
  }
  return true;
}

std::size_t Statement::parameter_count() const {
  std::int64_t count = 0;
  for (const Token& token : tokens) {
    if (token.kind == Token::Kind::parameter) count = std::max(count, parse_integer(token.value).value_or(0));
  }
  if (count > parameters_max) throw Error(ErrorKind::too_large, "A statement can have at most 65,535 parameters.");
  return static_cast<std::size_t>(count);
}

std::string Statement::writing_verb() const {
  if (has(0, "truncate")) return "TRUNCATE TABLE";
  if (has(0, "comment")) return "COMMENT";
  if (has(0, "create") || has(0, "alter") || has(0, "drop")) {
    const auto kind = std::ranges::find_if(tokens, [](const Token& token) {
      return token.kind == Token::Kind::word &&
             (token.value == "table" || token.value == "view" || token.value == "schema");
    });
    return to_upper(tokens[0].value + ' ' + (kind != tokens.end() ? kind->value : "table"));
  }
  // After WITH, the verb follows the last table's parentheses.
  for (std::size_t i = 0; i < (has(0, "with") ? tokens.size() : 1); ++i) {
    const bool may_be_verb = i == 0 || (tokens[i - 1].kind == Token::Kind::other && tokens[i - 1].value == ")");
    if (may_be_verb && (has(i, "insert") || has(i, "update") || has(i, "delete") || has(i, "merge")))
      return to_upper(tokens[i].value);
  }
  return {};
}

std::vector<Statement> split_statements(std::string_view sql) {
  std::vector<Statement> statements;
  std::vector<Token> tokens;
  std::size_t start = 0;
  for (Scanner scanner(sql); start <= sql.size();) {
    std::optional<Token> token = scanner.next();
    if (token && (token->kind != Token::Kind::other || token->value != ";")) {
      token->offset -= start;
      token->end -= start;
      tokens.push_back(std::move(*token));
      continue;
    }
    const std::size_t end = token ? token->offset : sql.size();
    if (!tokens.empty())
      statements.emplace_back(std::string(sql.substr(start, end - start)), std::exchange(tokens, {}),
                              token.has_value());
    start = end + 1;
  }
  return statements;
}

}  // namespace lochan::protocol
