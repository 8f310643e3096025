#include "dialect/values/plain_values.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "dialect/errors.h"
#include "dialect/values/numeric.h"

namespace lochan::dialect {
namespace {

// Takes one element from the front, and leaves the comma or brace after it.
std::optional<std::string> take_element(std::string_view& rest, std::string_view whole) {
  const bool is_quoted = rest.starts_with('"');
  std::string element;
  std::size_t kept = 0;  // Blanks at the end go, unless they are quoted or escaped.
  bool is_plain = !is_quoted;
  for (rest.remove_prefix(is_quoted ? 1 : 0);; rest.remove_prefix(1)) {
    if (rest.empty()) fail_input("array", whole);
    if (is_quoted ? rest[0] == '"' : rest[0] == ',' || rest[0] == '}') break;
    if (!is_quoted && rest[0] == '{') refuse("An array of several dimensions");
    if (!is_quoted && rest[0] == '"') fail_input("array", whole);
    const bool is_escaped = rest[0] == '\\' && rest.size() > 1;
    if (is_escaped) rest.remove_prefix(1);
    is_plain = is_plain && !is_escaped;
    element += rest[0];
    if (is_quoted || is_escaped || !is_blank(rest[0])) kept = element.size();
  }
  if (is_quoted) rest = trim_blanks(rest.substr(1));
  element.resize(kept);
  if (is_plain && element.empty()) fail_input("array", whole);
  return is_plain && to_lower(element) == "null" ? std::nullopt : std::optional(element);
}

void append_part(std::string& out, std::string_view text, bool needs_quotes, bool doubles_quotes) {
  if (!needs_quotes && !text.empty() && std::ranges::none_of(text, is_blank) && !text.contains('"') &&
      !text.contains('\\') && !text.contains(',')) {
    out += text;
    return;
  }
  out += '"';
  for (const char c : text) {
    if (c == '"' || c == '\\') out += doubles_quotes ? c : '\\';
    out += c;
  }
  out += '"';
}

}  // namespace

std::string_view trim_blanks(std::string_view text) {
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<Integer> based_integer(std::string_view text) {
  if (text.size() < 3 || text.size() > 1000 || text[0] != '0' || text.ends_with('_')) return std::nullopt;
  const int mark = std::tolower(static_cast<unsigned char>(text[1]));
  const int base = mark == 'x' ? 16 : mark == 'o' ? 8 : mark == 'b' ? 2 : 0;
  if (base == 0 || text.contains("__")) return std::nullopt;
  Integer value;
  for (const char& c : text.substr(2)) {
    int digit = 0;
    if (c == '_') continue;
    if (std::from_chars(&c, &c + 1, digit, base).ec != std::errc()) return std::nullopt;
    value = (value * base) + digit;
  }
  return value;
}

std::int64_t parse_whole(std::string_view text, std::string_view type, std::int64_t most) {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end() && value <= most && value >= -most - 1) return value;
  const std::string_view number = trim_blanks(text);
  const std::string_view size = number.substr(number.starts_with('-') || number.starts_with('+') ? 1 : 0);
  const bool is_decimal = !size.empty() && is_digit(size.front()) && is_digit(size.back()) && !size.contains("__") &&
                          size.find_first_not_of("0123456789_") == std::string_view::npos;
  if (!is_decimal && !based_integer(size)) fail_input(type, text);
  return Numeric::parse(number).rounded_integer(std::format("{} {} is", type, excerpt(text)), most);
}

template <typename Real>
Real parse_float(std::string_view text) {
  constexpr std::string_view type = sizeof(Real) == 4 ? "real" : "double precision";
  std::string_view number = trim_blanks(text);
  if (number.starts_with('+') && !number.starts_with("+-")) number.remove_prefix(1);
  Real value = 0;
  const auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  if (error == std::errc::result_out_of_range) fail_range(std::format("{} {} is", type, excerpt(text)));
  if (error != std::errc() || end != number.end()) fail_input(type, text);
  return value;
}
template float parse_float(std::string_view);
template double parse_float(std::string_view);

template <typename Real>
std::string float_text(Real value, int extra_digits) {
  if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value < 0 ? "-Infinity" : "Infinity";
  constexpr int sure_digits = std::numeric_limits<Real>::digits10;
  if (extra_digits <= 0) return std::format("{:.{}g}", value, std::max(sure_digits + extra_digits, 1));
  std::array<char, 48> buffer{};
  const Real size = std::abs(value);
  const bool is_plain = size == 0 || (size >= static_cast<Real>(1e-4) && size < (sizeof(Real) == 4 ? 1e6 : 1e15));
  const auto format = is_plain ? std::chars_format::fixed : std::chars_format::scientific;
  std::string text(buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value, format).ptr);
  // PostgreSQL takes more digits than these where they lie exactly halfway to the next float.
  const auto is_halfway = [&] {
    const long double twice = 2 * std::abs(std::strtold(text.c_str(), nullptr));
    const Real neighbour = std::nextafter(size, twice > 2.0L * size ? INFINITY : Real{0});
    return twice == static_cast<long double>(size) + neighbour &&
           compare(Numeric::parse(text).abs() * Numeric{2}, Numeric::parse(std::format("{:.0f}", twice))) == 0;
  };
  for (int places = std::max(static_cast<int>(text.find('e')) - (value < 0 ? 2 : 1), 1);
       size >= 2 / std::numeric_limits<Real>::epsilon() && is_halfway(); ++places)
    text = std::format("{:.{}e}", value, places);
  return text;
}
template std::string float_text(float, int);
template std::string float_text(double, int);

bool parse_boolean(std::string_view text) {
  const std::string word = to_lower(trim_blanks(text));
  const auto begins = [&](std::string_view whole) { return !word.empty() && whole.starts_with(word); };
  if (begins("true") || begins("yes") || word == "on" || word == "1") return true;
  if (begins("false") || begins("no") || word == "of" || word == "off" || word == "0") return false;
  fail_input("boolean", text);
}

std::string parse_bytes(std::string_view text) {
  if (text.starts_with("\\x")) {
    std::string hex = to_lower(text.substr(2));
    std::erase_if(hex, is_blank);
    if (auto bytes = from_hex(hex)) return std::move(*bytes);
    fail_input("bytea", text);
  }
  std::string bytes;
  for (std::string_view rest = text; !rest.empty();) {
    unsigned char code = 0;
    if (rest[0] != '\\' || rest.starts_with("\\\\")) {
      bytes += rest[0];
      rest.remove_prefix(rest[0] == '\\' ? 2 : 1);
      continue;
    }
    if (rest.size() < 4 || std::from_chars(&rest[1], &rest[1] + 3, code, 8) != std::from_chars_result{&rest[1] + 3, {}})
      fail_input("bytea", text);
    bytes += static_cast<char>(code);
    rest.remove_prefix(4);
  }
  return bytes;
}

std::string bytes_text(std::string_view bytes) { return "\\x" + to_hex(bytes); }

Uuid parse_uuid(std::string_view text) {
  const bool has_braces = text.starts_with('{') && text.ends_with('}');
  std::string hex = to_lower(has_braces ? text.substr(1, text.size() - 2) : text);
  std::erase(hex, '-');
  const auto bytes = from_hex(hex);
  Uuid id{};
  if (!bytes || bytes->size() != id.size()) fail_input("uuid", text);
  std::ranges::copy(*bytes, id.begin());
  return id;
}

std::string uuid_text(const Uuid& id) {
  std::string text = to_hex({reinterpret_cast<const char*>(id.data()), id.size()});
  for (const std::size_t place : {20, 16, 12, 8}) text.insert(place, 1, '-');
  return text;
}

List<std::string> parse_array(std::string_view text) {
  std::string_view rest = trim_blanks(text);
  if (rest.starts_with('[')) refuse("An array with bounds of its own");
  if (!rest.starts_with('{')) fail_input("array", text);
  List<std::string> elements;
  if (trim_blanks(rest.substr(1)) == "}") return elements;
  do {
    rest = trim_blanks(rest.substr(1));
    elements.push_back(take_element(rest, text));
  } while (rest.starts_with(','));
  if (rest != "}") fail_input("array", text);
  return elements;
}

std::string array_text(const List<std::string_view>& elements) {
  std::string out = "{";
  for (const auto& element : elements) {
    if (out.size() > 1) out += ',';
    const bool could_mislead = element && (element->contains('{') || element->contains('}') ||
                                           (element->size() == 4 && to_lower(*element) == "null"));
    append_part(out, element.value_or("NULL"), could_mislead, false);
  }
  return out + '}';
}

std::string record_text(const List<std::string_view>& fields) {
  std::string out = "(";
  for (const auto& field : fields) {
    if (&field != fields.data()) out += ',';
    if (field) append_part(out, *field, field->contains('(') || field->contains(')'), true);
  }
  return out + ')';
}

}  // namespace lochan::dialect
