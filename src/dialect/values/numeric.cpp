#include "dialect/values/numeric.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "dialect/errors.h"
#include "dialect/values/plain_values.h"

namespace lochan::dialect {
namespace {

constexpr int whole_digits_max = 131'072, scale_max = 16'383;

Numeric checked(Numeric x) {
  if (x.units.bit_count() > (whole_digits_max + x.scale) * 10 / 3) fail_range("numeric value");
  if (x.scale > scale_max) return x.rounded(scale_max);
  return x;
}

// Beside an infinity or NaN, only the sign of a finite number counts.
double stand_in(const Numeric& x) { return x.is_finite() ? x.sign() : x.real(); }

bool are_finite(const Numeric& a, const Numeric& b) { return a.is_finite() && b.is_finite(); }

// Makes it end at that decimal place, by one of Integer's divisions.
template <typename Divide>
Numeric cut(const Numeric& x, int places, const Divide& divide) {
  if (!x.is_finite()) return x;
  places = std::clamp(places, -whole_digits_max - 1, scale_max);
  if (places >= x.scale) return {x.units.shifted(places - x.scale), places};
  const Integer units = divide(x.units, Integer::power_of_ten(x.scale - places));
  return {units.shifted(std::max(-places, 0)), std::max(places, 0)};
}

void require_divisor(const Numeric& a, const Numeric& b) {
  if (b.is_finite() && b.sign() == 0 && a.kind != Numeric::Kind::nan) fail_division();
}

// Takes digits, with single underscores between them, from the front.
std::string take_digits(std::string_view& text) {
  std::string digits;
  for (; !text.empty(); text.remove_prefix(1)) {
    if (is_digit(text[0])) {
      digits += text[0];
    } else if (text[0] != '_' || digits.empty() || text.size() < 2 || !is_digit(text[1])) {
      break;
    }
  }
  return digits;
}

}  // namespace

Numeric Numeric::parse(std::string_view text) {
  std::string_view rest = trim_blanks(text);
  const int sign = rest.starts_with('-') ? -1 : 1;
  const bool has_sign = sign < 0 || rest.starts_with('+');
  if (has_sign) rest.remove_prefix(1);
  if (!rest.empty() && !is_digit(rest[0]) && rest[0] != '.') {
    const std::string word = to_lower(rest);
    if (word == "inf" || word == "infinity") return {sign, 0, Kind::infinite};
    if (word == "nan" && !has_sign) return {0, 0, Kind::nan};
  }
  if (const auto based = based_integer(rest)) return {*based * sign};
  std::string digits = take_digits(rest);
  std::int64_t places = 0;
  if (rest.starts_with('.')) {
    rest.remove_prefix(1);
    const std::string fraction = take_digits(rest);
    places = std::ssize(fraction);
    digits += fraction;
  }
  if (rest.size() > 1 && (rest[0] == 'e' || rest[0] == 'E')) {
    const int direction = rest[1] == '-' ? -1 : 1;
    rest.remove_prefix(rest[1] == '-' || rest[1] == '+' ? 2 : 1);
    const auto exponent = parse_integer(take_digits(rest));
    if (!exponent || *exponent > INT32_MAX) fail_input("numeric", text);
    places -= direction * *exponent;
  }
  if (digits.empty() || !rest.empty()) fail_input("numeric", text);
  if (places > scale_max || std::ssize(digits) - places > whole_digits_max) fail_range("numeric value");
  const int scale = static_cast<int>(places);
  return {(Integer::of_digits(digits) * sign).shifted(std::max(-scale, 0)), std::max(scale, 0)};
}

Numeric Numeric::of_real(double value, int significant_digits) {
  return std::isnan(value) ? Numeric{0, 0, Kind::nan} : parse(std::format("{:.{}g}", value, significant_digits));
}

std::string Numeric::text() const {
  if (!is_finite()) return kind == Kind::nan ? "NaN" : sign() < 0 ? "-Infinity" : "Infinity";
  std::string digits = units.digits();
  if (std::ssize(digits) <= scale) digits.insert(0, scale + 1 - digits.size(), '0');
  if (scale > 0) digits.insert(digits.size() - scale, 1, '.');
  return sign() < 0 ? '-' + digits : digits;
}

double Numeric::real() const {
  // Both are exact as doubles, so the quotient is rounded only once.
  if (is_finite() && units.bit_count() <= 53 && scale <= 18) {
    return static_cast<double>(static_cast<std::int64_t>(*units.small())) /
           static_cast<double>(static_cast<std::int64_t>(*Integer::power_of_ten(scale).small()));
  }
  return parse_float<double>(text());
}

std::int64_t Numeric::rounded_integer(std::string_view type, std::int64_t most) const {
  const auto whole = is_finite() ? rounded(0).units.small() : std::nullopt;
  if (!whole || *whole > most || *whole < -most - 1) fail_range(type);
  return static_cast<std::int64_t>(*whole);
}

// A class, the place of the first digit, and the digits. A negative number has the last two inverted.
std::string Numeric::sort_key() const {
  if (kind == Kind::nan) return "F";
  if (kind == Kind::infinite) return sign() < 0 ? "A" : "E";
  if (sign() == 0) return "C";
  const std::string digits = units.digits();
  const auto place = static_cast<unsigned>(std::ssize(digits) - scale + scale_max);
  std::string key{'D', static_cast<char>(place >> 16U), static_cast<char>(place >> 8U), static_cast<char>(place)};
  key.append(digits, 0, digits.find_last_not_of('0') + 1);
  if (sign() > 0) return key;
  for (char& each : key) each = static_cast<char>(~each);
  key.front() = 'B';
  return key + '\xff';
}

Numeric Numeric::rounded(int places) const { return cut(*this, places, std::mem_fn(&Integer::rounded_quotient)); }

Numeric Numeric::truncated(int places) const { return cut(*this, places, std::divides()); }

Numeric Numeric::floor() const {
  const Numeric whole = truncated(0);
  return compare(whole, *this) > 0 ? whole - Numeric{1} : whole;
}

Numeric Numeric::trimmed() const {
  if (sign() == 0) return {0, 0, kind};
  const std::string digits = units.digits();
  return truncated(scale - std::min<int>(scale, static_cast<int>(digits.size() - 1 - digits.find_last_not_of('0'))));
}

Numeric Numeric::fitted(int precision, int places) const {
  Numeric near = rounded(places);
  if (kind == Kind::infinite ||
      (is_finite() && near.units.abs() >= Integer::power_of_ten(precision - std::min(places, 0))))
    fail(std::format("numeric field overflow: {} does not fit numeric({},{})", excerpt(text()), precision, places));
  return near;
}

Numeric operator+(const Numeric& a, const Numeric& b) {
  if (!are_finite(a, b)) return Numeric::of_real(stand_in(a) + stand_in(b));
  const int scale = std::max(a.scale, b.scale);
  return {a.units.shifted(scale - a.scale) + b.units.shifted(scale - b.scale), scale};
}

Numeric operator-(const Numeric& a, const Numeric& b) { return a + -b; }

Numeric operator*(const Numeric& a, const Numeric& b) {
  if (!are_finite(a, b)) return Numeric::of_real(stand_in(a) * stand_in(b));
  return checked({a.units * b.units, a.scale + b.scale});
}

LeadingGroup leading_group(const Numeric& x) {
  if (x.sign() == 0) return {};
  const std::string digits = x.units.digits();
  const int place = static_cast<int>(digits.size()) - x.scale - 1;
  LeadingGroup group{.weight = place >> 2};
  for (std::size_t i = 0; std::cmp_less_equal(i, place & 3); ++i)
    group.value = (group.value * 10) + (i < digits.size() ? digits[i] - '0' : 0);
  return group;
}

Numeric operator/(const Numeric& a, const Numeric& b) {
  require_divisor(a, b);
  if (!are_finite(a, b)) return Numeric::of_real(stand_in(a) / stand_in(b));
  const LeadingGroup above = leading_group(a);
  const LeadingGroup below = leading_group(b);
  const int weight = above.weight - below.weight - (above.value <= below.value ? 1 : 0);
  const int scale = std::min(std::max({significant_digits_min - (4 * weight), a.scale, b.scale}), result_scale_max);
  const int shift = scale + b.scale - a.scale;
  return checked({a.units.shifted(std::max(shift, 0)).rounded_quotient(b.units.shifted(std::max(-shift, 0))), scale});
}

Numeric whole_quotient(const Numeric& a, const Numeric& b) {
  require_divisor(a, b);
  return are_finite(a, b) ? Numeric{a.units.shifted(b.scale) / b.units.shifted(a.scale)} : a / b;
}

Numeric operator%(const Numeric& a, const Numeric& b) {
  require_divisor(a, b);
  if (a.is_finite() && b.kind == Numeric::Kind::infinite) return a;
  return are_finite(a, b) ? a - (whole_quotient(a, b) * b) : Numeric{0, 0, Numeric::Kind::nan};
}

int compare(const Numeric& a, const Numeric& b) {
  return are_finite(a, b) ? (a - b).sign() : a.sort_key().compare(b.sort_key());
}

Numeric greatest_common_divisor(Numeric a, Numeric b) {
  if (!are_finite(a, b)) return {0, 0, Numeric::Kind::nan};
  const int scale = std::max(a.scale, b.scale);
  while (b.sign() != 0) a = std::exchange(b, a % b);
  return a.abs().rounded(scale);
}

}  // namespace lochan::dialect
