#include "files/numbers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>

#include "files/cursor.h"

namespace lochan::files {
namespace {

template <typename Value, std::size_t count>
constexpr std::array<Value, count> powers_of_ten() {
  std::array<Value, count> powers{1};
  for (std::size_t i = 1; i < count; ++i) powers[i] = powers[i - 1] * 10;
  return powers;
}

constexpr auto integer_powers = powers_of_ten<Int128, decimal_digits_max + 1>();
constexpr auto exact_double_powers = powers_of_ten<double, 23>();
constexpr int printed_digits_max = 19;  // NumPy's default, the longest that printers of doubles use.

// Adds a run of digits to the number and returns its length. Zeros wait in `exponent` until another digit follows.
inline int take_digits(Cursor& cursor, Number& number) {
  int length = 0;
  for (; cursor.at_digit(); ++length) {
    const int digit = cursor.next() - '0';
    if (digit == 0) {
      number.exponent += static_cast<int>(number.count > 0);
      continue;
    }
    const int places = number.exponent + 1;
    number.exponent = 0;
    number.count += places;
    if (number.count <= decimal_digits_max) {
      number.digits = (number.digits * integer_powers[places]) + digit;
    } else {
      number.count_cut += places;
    }
  }
  return length;
}

bool take_groups(Cursor& cursor, Number& number, DecimalMark mark) {
  const std::string_view punctuation = mark == DecimalMark::point ? "," : ".";
  const auto separators = std::to_array<std::string_view>({punctuation, " ", "'", "\u00A0", "\u202F", "\u2019"});
  for (const std::string_view separator : separators) {
    while (cursor.take(separator)) {
      if (take_digits(cursor, number) != 3) return false;
      number.is_grouped = true;
    }
    if (!number.is_grouped) continue;
    number.depends_on_spelling = separator == punctuation;
    number.resembles_code = separator == " ";
    break;
  }
  return true;
}

std::optional<int> take_exponent(Cursor& cursor, Number& number) {
  const bool negative = cursor.take('-');
  const bool has_sign = negative || cursor.take('+');
  const std::optional<int> value = cursor.take_integer(1, 6);
  if (!value) return std::nullopt;
  number.has_exponent = true;
  number.resembles_code = !has_sign && !number.has_fraction;
  return negative ? -*value : *value;
}

std::optional<Number> named_number(std::string_view name, Number number) {
  if (is_word(name, "nan")) {
    number.kind = Number::Kind::not_a_number;
  } else if (is_word(name, "inf") || is_word(name, "infinity")) {
    number.kind = Number::Kind::infinite;
  } else {
    return std::nullopt;
  }
  number.has_prefix = false;
  return number;
}

template <typename Real>
std::optional<Real> nearest_through_text(const Number& number) {
  std::array<char, 64> text{};
  char* const middle = text.data() + decimal_digits_max;
  char* first = middle;
  Int128 high = number.digits;
  for (; high > std::numeric_limits<std::int64_t>::max(); high /= 10) *--first = static_cast<char>('0' + (high % 10));
  for (auto low = static_cast<std::int64_t>(high); low > 0; low /= 10) *--first = static_cast<char>('0' + (low % 10));
  *middle = 'e';
  const char* const last = std::to_chars(middle + 1, text.data() + text.size(), number.exponent + number.count_cut).ptr;
  Real value{};
  if (std::from_chars(first, last, value).ec != std::errc{}) return std::nullopt;
  return value;
}

template <typename Real, typename... Precision>
bool prints_as(Real value, const Number& number, Precision... precision) {
  std::array<char, 64> text{};
  const char* const last =
      std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::scientific, precision...).ptr;
  const auto printed = parse_number({text.data(), last}, DecimalMark::point);
  return printed && printed->same_value(number);
}

}  // namespace

std::optional<Number> parse_number(std::string_view text, DecimalMark mark) {
  const char mark_character = mark == DecimalMark::point ? '.' : ',';
  Cursor cursor(text);
  Number number;
  if (!cursor.at_digit()) {
    number.negative = cursor.take('-') || cursor.take("\u2212");
    number.has_prefix = !number.negative && cursor.take('+');
    if (!cursor.at_digit() && cursor.peek() != mark_character) return named_number(cursor.rest(), number);
  }
  const bool starts_with_zero = cursor.peek() == '0';
  const int first_run = take_digits(cursor, number);
  number.has_prefix |= starts_with_zero && first_run > 1;
  if (cursor.done()) return number;

  const bool may_be_grouped = cursor.peek() != mark_character && first_run <= 3 && !starts_with_zero;
  if (may_be_grouped && !take_groups(cursor, number, mark)) return std::nullopt;
  if (cursor.take(mark_character)) {
    number.written_scale = take_digits(cursor, number);
    if (number.written_scale == 0) return std::nullopt;
    number.has_fraction = number.depends_on_spelling = true;
    number.resembles_code = false;
  }
  if (!number.is_grouped && (cursor.take('e') || cursor.take('E'))) {
    const std::optional<int> exponent = take_exponent(cursor, number);
    if (!exponent) return std::nullopt;
    number.written_scale -= *exponent;
  }
  if (!cursor.done()) return std::nullopt;
  if (number.count > 0) number.exponent -= number.written_scale;
  return number;
}

std::optional<Int128> to_scaled(const Number& number, int precision, int scale) {
  if (number.kind != Number::Kind::finite) return std::nullopt;
  if (number.count == 0) return 0;
  const int shift = number.exponent + scale;
  if (shift < 0 || number.count + shift > std::min(precision, decimal_digits_max)) return std::nullopt;
  return (number.negative ? -number.digits : number.digits) * integer_powers[shift];
}

std::optional<std::int64_t> to_int64(const Number& number) {
  using Limits = std::numeric_limits<std::int64_t>;
  const std::optional<Int128> value = to_scaled(number, Limits::digits10 + 1, 0);
  if (!value || *value < Limits::min() || *value > Limits::max()) return std::nullopt;
  return static_cast<std::int64_t>(*value);
}

template <typename Real>
std::optional<Real> to_real(const Number& number) {
  using Limits = std::numeric_limits<Real>;
  if (number.kind == Number::Kind::not_a_number) return Limits::quiet_NaN();
  std::optional<Real> size;
  if (number.kind == Number::Kind::infinite) {
    size = Limits::infinity();
  } else if (number.count == 0) {
    size = Real{0};
  } else if (std::is_same_v<Real, double> && number.count <= Limits::digits10 &&
             std::abs(number.exponent) < std::ssize(exact_double_powers)) {
    // Both operands are exact, so the one rounding is right.
    const auto digits = static_cast<double>(static_cast<std::int64_t>(number.digits));
    const double power = exact_double_powers[std::abs(number.exponent)];
    size = static_cast<Real>(number.exponent < 0 ? digits / power : digits * power);
  } else {
    size = nearest_through_text<Real>(number);
  }
  return size && number.negative ? std::optional<Real>(-*size) : size;
}

template <typename Real>
bool survives_as(const Number& number) {
  using Limits = std::numeric_limits<Real>;
  if (number.count == 0) return true;
  if (number.is_written_whole()) {
    if (number.whole_digits() <= Limits::digits10) return true;
    const std::optional<Int128> whole = to_scaled(number, decimal_digits_max, 0);
    return whole && static_cast<Int128>(static_cast<Real>(*whole)) == *whole;
  }
  if (number.count <= Limits::digits10 && std::abs(number.whole_digits()) < -Limits::min_exponent10) return true;
  if (number.count > printed_digits_max) return false;
  const std::optional<Real> value = to_real<Real>(number);
  return value && (prints_as(*value, number) || prints_as(*value, number, number.count - 1));
}

template std::optional<float> to_real<float>(const Number&);
template std::optional<double> to_real<double>(const Number&);
template bool survives_as<float>(const Number&);
template bool survives_as<double>(const Number&);

}  // namespace lochan::files
