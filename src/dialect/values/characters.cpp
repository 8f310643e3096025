#include "dialect/values/characters.h"

#include <openssl/evp.h>
#include <utf8proc.h>

#include <algorithm>

#include "base/hash.h"
#include "dialect/errors.h"
#include "dialect/syntax/keywords.h"

namespace lochan::dialect {
namespace {

bool is_continuation(char c) { return (static_cast<unsigned char>(c) & 0xC0U) == 0x80; }

template <typename Change>
std::string mapped(std::string_view text, const Change& change) {
  std::u32string characters = decoded(text);
  for (char32_t& c : characters) c = change(c);
  return encoded(characters);
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

class Formatter {
 public:
  Formatter(std::string_view pattern, const List<std::string_view>& arguments)
      : rest_(pattern), arguments_(arguments) {}

  std::string run() {
    std::string out;
    for (std::size_t mark = 0; (mark = rest_.find('%')) != std::string_view::npos;) {
      out += std::exchange(rest_, rest_.substr(mark + 1)).substr(0, mark);
      out += take('%') ? "%" : field();
    }
    return out + std::string(rest_);
  }

 private:
  bool take(char c) { return rest_.starts_with(c) && (rest_.remove_prefix(1), true); }

  std::optional<std::int64_t> take_number(bool is_place) {
    const std::size_t size = std::min(rest_.find_first_not_of("0123456789"), rest_.size());
    if (size == 0 || rest_.substr(size).starts_with('$') != is_place) return std::nullopt;
    return parse_whole(std::exchange(rest_, rest_.substr(size + (is_place ? 1 : 0))).substr(0, size), "integer",
                       INT32_MAX);
  }

  std::optional<std::string_view> argument(std::optional<std::int64_t> place) {
    used_ = place.value_or(used_ + 1);
    if (used_ < 1 || used_ > std::ssize(arguments_)) fail("too few arguments for format()");
    return arguments_[used_ - 1];
  }

  // %[position$][-][width]type
  std::string field() {
    const auto place = take_number(true);
    bool is_left = false;
    while (take('-')) is_left = true;
    const std::int64_t width = take('*') ? parse_whole(argument(take_number(true)).value_or("0"), "integer", INT32_MAX)
                                         : take_number(false).value_or(0);
    const char kind = take('s') ? 's' : take('I') ? 'I' : take('L') ? 'L' : 0;
    if (kind == 0) fail("unrecognized format() type specifier", "Use %s, %I, %L or %%.");
    const auto value = argument(place);
    if (kind == 'I' && !value) fail("null values cannot be formatted as an SQL identifier");
    const std::string text = kind == 's'   ? std::string(value.value_or(""))
                             : kind == 'I' ? quoted_name(*value)
                             : value       ? quoted_literal(*value)
                                           : "NULL";
    const auto length = std::max<std::int64_t>(std::abs(width), static_cast<std::int64_t>(character_count(text)));
    return padded(text, static_cast<std::int32_t>(length), " ", !is_left && width > 0);
  }

  std::string_view rest_;
  const List<std::string_view>& arguments_;
  std::int64_t used_ = 0;
};

}  // namespace

void check_text_size(std::int64_t bytes) {
  if (bytes >= text_bytes_max) fail("requested length too large");
}

std::u32string decoded(std::string_view utf8) {
  std::u32string characters;
  characters.reserve(utf8.size());
  while (!utf8.empty()) {
    utf8proc_int32_t c = static_cast<unsigned char>(utf8[0]);
    const auto size =
        c < 0x80 ? 1 : utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(utf8.data()), std::ssize(utf8), &c);
    if (size < 1) fail("invalid byte sequence for encoding UTF8");
    characters += static_cast<char32_t>(c);
    utf8.remove_prefix(size);
  }
  return characters;
}

std::string encoded(std::u32string_view characters) {
  std::string text;
  for (const char32_t c : characters) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    const auto size = utf8proc_encode_char(static_cast<utf8proc_int32_t>(c), bytes.data());
    text.append(reinterpret_cast<const char*>(bytes.data()), size);
  }
  return text;
}

std::size_t offset_of_character(std::string_view utf8, std::int64_t count) {
  std::size_t offset = 0;
  for (; offset < utf8.size(); ++offset) {
    if (!is_continuation(utf8[offset]) && count-- <= 0) break;
  }
  return offset;
}

char32_t lower_case(char32_t c) { return utf8proc_tolower(static_cast<utf8proc_int32_t>(c)); }

// The library gives ß a capital, which Unicode's simple mapping does not.
char32_t upper_case(char32_t c) { return c == U'ß' ? c : utf8proc_toupper(static_cast<utf8proc_int32_t>(c)); }

bool is_alphabetic(char32_t c) {
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(c));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) || category == UTF8PROC_CATEGORY_NL;
}

std::string lower_case(std::string_view text) {
  return is_ascii(text) ? to_lower(text) : mapped(text, [](char32_t c) { return lower_case(c); });
}

std::string upper_case(std::string_view text) {
  return is_ascii(text) ? to_upper(text) : mapped(text, [](char32_t c) { return upper_case(c); });
}

std::string capitalised(std::string_view text) {
  bool is_in_word = false;
  return mapped(
      text, [&](char32_t c) { return std::exchange(is_in_word, is_alphanumeric(c)) ? lower_case(c) : upper_case(c); });
}

std::string padded(std::string_view text, std::int32_t length, std::string_view filling, bool at_start) {
  check_text_size(length * 4LL);
  text = text.substr(0, offset_of_character(text, length));
  const std::u32string characters = decoded(filling);
  std::u32string padding;
  for (auto count = static_cast<std::int64_t>(character_count(text)); count < length && !characters.empty(); ++count)
    padding += characters[padding.size() % characters.size()];
  return at_start ? encoded(padding).append(text) : std::string(text) + encoded(padding);
}

std::string_view stripped(std::string_view text, std::string_view characters, bool at_start, bool at_end) {
  while (at_start && !text.empty()) {
    const std::size_t size = offset_of_character(text, 1);
    if (!characters.contains(text.substr(0, size))) break;
    text.remove_prefix(size);
  }
  while (at_end && !text.empty()) {
    std::size_t start = text.size() - 1;
    while (start > 0 && is_continuation(text[start])) --start;
    if (!characters.contains(text.substr(start))) break;
    text = text.substr(0, start);
  }
  return text;
}

std::string translated(std::string_view text, std::string_view from, std::string_view to) {
  const std::u32string old = decoded(from);
  const std::u32string other = decoded(to);
  std::u32string out;
  for (const char32_t c : decoded(text)) {
    const std::size_t place = old.find(c);
    if (place == std::u32string::npos || place < other.size()) out += place < other.size() ? other[place] : c;
  }
  return encoded(out);
}

std::string_view part_of(std::string_view text, std::int64_t start, std::optional<std::int32_t> count, bool is_text) {
  if (count && *count < 0) fail("negative substring length not allowed");
  const auto offset = [&](std::int64_t place) {
    return is_text ? offset_of_character(text, place - 1) : std::clamp<std::int64_t>(place - 1, 0, std::ssize(text));
  };
  return text.substr(0, count ? offset(start + *count) : text.size()).substr(offset(start));
}

std::vector<std::string_view> split_text(std::string_view text, std::optional<std::string_view> separator) {
  std::vector<std::string_view> parts;
  if (text.empty()) return parts;
  while (true) {
    const std::size_t end = !separator           ? offset_of_character(text, 1)
                            : separator->empty() ? text.size()
                                                 : text.find(*separator);
    parts.push_back(text.substr(0, end));
    if (end >= text.size()) return parts;
    text.remove_prefix(end + separator.value_or("").size());
  }
}

std::string quoted_name(std::string_view name) {
  const bool is_plain = !name.empty() && !is_digit(name[0]) && !is_reserved(name) && !is_column_keyword(name) &&
                        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string_view::npos;
  return is_plain ? std::string(name) : sql_identifier(name);
}

std::string quoted_literal(std::string_view text) {
  std::string out = text.contains('\\') ? "E'" : "'";
  for (const char c : text) out.append(c == '\'' || c == '\\' ? 2 : 1, c);
  return out + '\'';
}

std::vector<std::string> parse_dotted_name(std::string_view text) {
  std::vector<std::string> parts(1);
  bool is_quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"' && !(is_quoted && text.substr(i).starts_with("\"\""))) {
      is_quoted = !is_quoted;
    } else if (is_quoted) {
      parts.back() += text[text[i] == '"' ? i++ : i];
    } else if (text[i] == '.') {
      parts.emplace_back();
    } else if (!is_blank(text[i])) {
      parts.back() += to_lower(text.substr(i, 1));
    }
  }
  if (is_quoted || std::ranges::contains(parts, "")) fail(std::format("{} is not a valid identifier", excerpt(text)));
  return parts;
}

std::string format_text(std::string_view pattern, const List<std::string_view>& arguments) {
  return Formatter(pattern, arguments).run();
}

std::string encode_bytes(std::string_view bytes, std::string_view form) {
  constexpr std::size_t line_bytes = 57;
  const std::string name = to_lower(form);
  if (name == "hex") return to_hex(bytes);
  std::string out;
  if (name == "base64") {
    for (; bytes.size() >= line_bytes; bytes.remove_prefix(line_bytes))
      out += to_base64(bytes.substr(0, line_bytes)) + '\n';
    return out + to_base64(bytes);
  }
  if (name != "escape") fail(std::format("unrecognized encoding: {}", excerpt(form)), "Use hex, base64 or escape.");
  for (const unsigned char c : bytes)
    out += c == 0 || c >= 0x80 ? std::format("\\{:03o}", c) : std::string(c == '\\' ? 2 : 1, static_cast<char>(c));
  return out;
}

std::string decode_bytes(std::string_view text, std::string_view form) {
  const std::string name = to_lower(form);
  if (name == "hex") return parse_bytes("\\x" + std::string(text));
  if (name == "escape" && !text.starts_with("\\x")) return parse_bytes(text);
  std::string packed(text);
  std::erase_if(packed, is_blank);
  std::string bytes = from_base64(packed);
  if (name != "base64" || (bytes.empty() && !packed.empty())) fail_input(form, text);
  return bytes;
}

std::string digest(const char* algorithm, std::string_view bytes) {
  std::string out(EVP_MAX_MD_SIZE, '\0');
  std::size_t size = 0;
  if (EVP_Q_digest(nullptr, algorithm, nullptr, bytes.data(), bytes.size(),
                   reinterpret_cast<unsigned char*>(out.data()), &size) != 1)
    refuse(algorithm);
  out.resize(size);
  return out;
}

}  // namespace lochan::dialect
