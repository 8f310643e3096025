// to_char and to_number for numbers. Points, commas and signs are those of the C locale.
#include <algorithm>
#include <cmath>

#include "dialect/errors.h"
#include "dialect/values/moment_text.h"
#include "dialect/values/plain_values.h"

namespace lochan::dialect {
namespace {

struct NumberPattern {
  // A kind is one of 0 9 . , or M for MI, or ' for a character that stands for itself.
  struct Cell {
    char kind, character = 0;
  };

  explicit NumberPattern(std::string_view rest) {
    const auto take = [&](std::string_view key) {
      const bool is_there = rest.starts_with(key) || rest.starts_with(to_lower(key));
      if (is_there) rest.remove_prefix(key.size());
      return is_there;
    };
    for (bool is_quoted = false; !rest.empty();) {
      if (take("\"")) {
        is_quoted = !is_quoted;
      } else if (is_quoted || !take_key(take)) {
        if (rest.size() > 1 && rest[0] == '\\' && (is_quoted || rest[1] == '"')) rest.remove_prefix(1);
        cells.push_back({'\'', rest[0]});
        rest.remove_prefix(1);
      }
    }
    if (sign == 'S' && digits_before_sign > 0 && digits_before_sign < whole + places)
      refuse("S among a pattern's digits");
    if (has_point && places == 0) refuse("A pattern with no digit after its point");
  }

  template <typename Take>
  bool take_key(const Take& take) {
    for (const char* other : {"EEEE", "PL", "SG", "SP", "RN", "TH", "B", "C", "L", "V"}) {
      if (take(other)) refuse(std::format("{} in a number's pattern", other), "Put text in double quotes.");
    }
    if (const char digit = take("9") ? '9' : take("0") ? '0' : 0) {
      if (digit == '0' && !has_point && first_zero < 0) first_zero = whole;
      ++(has_point ? places : whole);
      if (digit == '0' && has_point) sure_places = places;
      cells.push_back({digit});
    } else if (take(".") || take("D")) {
      if (std::exchange(has_point, true)) fail("multiple decimal points");
      cells.push_back({'.'});
    } else if (take(",") || take("G")) {
      cells.push_back({','});
    } else if (const char mark = take("MI") ? 'M' : take("PR") ? 'P' : take("S") ? 'S' : 0) {
      if (std::exchange(sign, mark) != 0) refuse("A pattern with two signs");
      digits_before_sign = whole + places;
      if (mark == 'M') cells.push_back({'M'});
    } else if (take("FM")) {
      is_unpadded = true;
    } else {
      return false;
    }
    return true;
  }

  std::vector<Cell> cells;
  int whole = 0, places = 0;
  int first_zero = -1, sure_places = 0;  // From which digit, and to which decimal, zeros are written.
  char sign = 0;
  int digits_before_sign = 0;
  bool has_point = false, is_unpadded = false;
};

// A character for each digit and the point. A space is padding.
std::string digits_for(const Numeric& number, const NumberPattern& pattern) {
  std::string digits = number.abs().text();
  const auto length = static_cast<int>(std::min(digits.find('.'), digits.size()));
  if (length > pattern.whole)
    return std::string(pattern.whole, '#') + (pattern.has_point ? "." : "") + std::string(pattern.places, '#');
  if (pattern.is_unpadded && pattern.has_point) {
    for (int place = pattern.places; place > pattern.sure_places && digits[length + place] == '0'; --place)
      digits[length + place] = ' ';
  }
  const bool has_zeros = pattern.first_zero >= 0;
  if (digits.starts_with("0.") && !has_zeros && digits[2] != ' ') digits[0] = ' ';
  digits.insert(0, pattern.whole - length, ' ');
  for (int place = pattern.first_zero; has_zeros && place < pattern.whole - length; ++place) digits[place] = '0';
  return digits;
}

}  // namespace

std::string formatted(const Numeric& exact, std::string_view written) {
  const NumberPattern pattern(written);
  if (!exact.is_finite()) refuse("Formatting NaN or an infinity");
  if (pattern.whole == 0) refuse("A number's pattern with no digit before its point");
  const Numeric number = exact.rounded(pattern.places);
  const bool is_negative = number.sign() < 0;
  const std::string_view space = pattern.is_unpadded ? "" : " ";
  // The sign stands right before the first digit, or right after the last.
  std::string_view before = is_negative ? "-" : space;
  std::string_view after;
  if (pattern.sign == 'M') before = "";
  if (pattern.sign == 'P')
    std::tie(before, after) = is_negative ? std::pair("<", ">") : std::pair(space.data(), space.data());
  if (pattern.sign == 'S') std::tie(before, after) = std::pair(is_negative ? "-" : "+", "");
  if (pattern.sign == 'S' && pattern.digits_before_sign > 0) std::swap(before, after);

  const std::string digits = digits_for(number, pattern);
  const std::size_t first = digits.find_first_not_of(' ');
  const std::size_t last = digits.find_last_not_of(' ');
  std::string out;
  std::size_t place = 0;
  for (const auto& [kind, character] : pattern.cells) {
    if (kind == '\'') {
      out += character;
    } else if (kind == 'M') {
      out += is_negative ? "-" : space;
    } else if (kind == ',') {
      out += place > first && place <= last + 1 && digits[place - 1] != '.' ? "," : space;
    } else {
      if (place == first) out += before;
      out += digits[place] == ' ' ? space : std::string_view(&digits[place], 1);
      if (place++ == last) out += after;
    }
  }
  return out;
}

std::string formatted(double number, int sure_digits, std::string_view pattern) {
  const int places = NumberPattern(pattern).places;
  const std::string whole = std::format("{:.0f}", std::abs(number));
  if (places > 0 && std::ssize(whole) + places > sure_digits)
    refuse("Formatting a float to more digits than it has", "Cast it to numeric.");
  if (std::signbit(number) && Numeric::parse(std::format("{:.{}f}", number, places)).sign() == 0)
    refuse("Formatting a negative zero", "Cast it to numeric.");
  return formatted(Numeric::parse(std::format("{:.{}f}", number, places)), pattern);
}

// Only a text that follows its pattern closely is read.
std::optional<Numeric> parse_number_by(std::string_view text, std::string_view written) {
  if (written.empty()) return std::nullopt;
  const NumberPattern pattern(written);
  std::string_view rest = text;
  std::string number;
  const auto take_sign = [&] {
    if (rest.starts_with('-')) number.insert(0, "-");
    if (rest.starts_with('-') || rest.starts_with('+')) rest.remove_prefix(1);
  };
  for (const auto& [kind, character] : pattern.cells) {
    if (rest.empty()) break;
    if (kind == ',' || kind == '\'') {
      if (rest[0] == (kind == ',' ? ',' : character)) rest.remove_prefix(1);
      continue;
    }
    if (number.empty()) take_sign();
    if (rest.empty() || (!is_digit(rest[0]) && (rest[0] != '.' || !pattern.has_point))) break;
    number += rest[0];
    rest.remove_prefix(1);
  }
  if (pattern.sign == 'S' || pattern.sign == 'M') take_sign();
  if (!rest.empty() || std::ranges::any_of(pattern.cells, [](auto cell) { return is_digit(cell.character); }))
    refuse(std::format("Reading {}, which does not follow its pattern,", excerpt(text)), "Cast it to numeric.");
  const Numeric read = Numeric::parse(number);
  if (read.scale > pattern.places) refuse("Reading more decimals than the pattern has", "Cast the text to numeric.");
  return read.fitted(pattern.whole + read.scale, read.scale);
}

}  // namespace lochan::dialect
