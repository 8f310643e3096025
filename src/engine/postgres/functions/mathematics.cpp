#include <cmath>
#include <numbers>
#include <numeric>

#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

constexpr double radians_in_degree = std::numbers::pi / 180;

// A finite argument must not give NaN or an infinity.
void add_real_function(Functions& all, std::string_view names, double (*function)(double),
                       bool may_be_infinite = false) {
  all.add(names, [=](double x) {
    const double y = function(x);
    if ((std::isnan(y) && !std::isnan(x)) || (std::isinf(y) && std::isfinite(x) && !may_be_infinite))
      dialect::fail_range("input is");
    return y;
  });
}

// Where the places are the same for all rows, so are the result's.
void add_rounding(Functions& all, std::string_view names, Numeric (*round)(const Numeric&, int), bool takes_places) {
  const Build build = [loose = kernel(std::string(names), round)](Binder& binder, Formulas& given) {
    if (given.size() == 1) given.push_back(constant(dd::Value::INTEGER(0)));
    const auto value = binder.value_of(given[1]);
    const optional<int> places =
        value && !value->IsNull() ? optional(std::max(value->GetValue<int>(), 0)) : std::nullopt;
    Kernel chosen = loose;
    const dd::LogicalType& type = given[0]->GetReturnType();
    const int width = is_loose(type) || !places || value->GetValue<int>() < 0
                          ? 39
                          : dd::DecimalType::GetWidth(type) - *places_of(type) + std::min(*places, 39) + 1;
    chosen.result = width <= 38 ? dd::LogicalType::DECIMAL(width, *places) : loose_type(places);
    return call_kernel(binder.context, std::move(chosen), std::move(given));
  };
  all.build(names, "numeric", build);
  if (takes_places) all.build(names, "numeric int4", build);
}

// The digits after the x fill the bits from the highest on.
template <typename Whole>
Whole whole_of_hex(Text text) {
  if (!text.starts_with('x') || text.find_first_not_of("0123456789abcdefABCDEF", 1) != Text::npos)
    dialect::refuse("A string of bits other than x and hexadecimal digits");
  std::string digits(text.substr(1));
  digits.resize(2 * sizeof(Whole), '0');
  return static_cast<Whole>(std::stoull(digits, nullptr, 16));
}

template <typename Whole>
void add_divisors(Functions& all) {
  const auto fitted = [](const Numeric& x) {
    return static_cast<Whole>(x.rounded_integer(Codec<Whole>::type.sql_name(), std::numeric_limits<Whole>::max()));
  };
  all.add("gcd", [=](Whole a, Whole b) { return fitted(greatest_common_divisor(Numeric{a}, Numeric{b})); });
  all.add("lcm", [=](Whole a, Whole b) {
    return a == 0 || b == 0
               ? 0
               : fitted(whole_quotient(Numeric{dialect::Wide{a} * b}, greatest_common_divisor(Numeric{a}, Numeric{b}))
                            .abs());
  });
  for (const auto& [name, base] : {std::pair("to_hex", 16), {"to_oct", 8}, {"to_bin", 2}}) {
    all.add(name, [base](Whole number) {
      std::array<char, 64> digits{};
      return std::string(
          digits.data(),
          std::to_chars(digits.begin(), digits.end(), static_cast<std::make_unsigned_t<Whole>>(number), base).ptr);
    });
  }
}

// `share` gives the part of the way from the first bound to the second, times the count.
template <typename Number, typename Compare, typename Share>
std::int32_t bucket_of(const Number& x, const Number& first, const Number& last, std::int32_t count,
                       const Compare& compare, const Share& share) {
  if (count <= 0 || count == INT32_MAX) dialect::fail("count must be greater than zero");
  const int direction = compare(last, first);
  if (direction == 0) dialect::fail("lower bound cannot equal upper bound");
  if (compare(x, first) * direction < 0) return 0;
  return compare(x, last) * direction >= 0 ? count + 1 : std::min(share(), count - 1) + 1;
}

void add_real_functions(Functions& all) {
  using Plain = double (*)(double);
  for (const auto& [names, function] : std::initializer_list<std::pair<const char*, Plain>>{
           {"sqrt |/", std::sqrt},     {"cbrt ||/", std::cbrt}, {"exp", std::exp},     {"ln", std::log},
           {"log log10", std::log10},  {"sin", std::sin},       {"cos", std::cos},     {"tan", std::tan},
           {"asin", std::asin},        {"acos", std::acos},     {"atan", std::atan},   {"tanh", std::tanh},
           {"asinh", std::asinh},      {"acosh", std::acosh},   {"erf", std::erf},     {"erfc", std::erfc},
           {"gamma", std::tgamma},     {"round", std::rint},    {"trunc", std::trunc}, {"floor", std::floor},
           {"ceil ceiling", std::ceil}})
    add_real_function(all, names, function);
  add_real_function(all, "lgamma", [](double x) {
    int sign = 0;
    return lgamma_r(x, &sign);
  });
  add_real_function(all, "sinh", std::sinh, true);
  add_real_function(all, "cosh", std::cosh, true);
  add_real_function(all, "atanh", std::atanh, true);
  add_real_function(all, "cot", [](double x) { return 1 / std::tan(x); }, true);
  add_real_function(all, "degrees", [](double x) { return x / radians_in_degree; });
  add_real_function(all, "radians", [](double x) { return x * radians_in_degree; });
  add_real_function(all, "sign", [](double x) { return x > 0 ? 1.0 : x < 0 ? -1.0 : 0.0; });
  all.add("atan2", [](double y, double x) { return std::atan2(y, x); });
  all.add("^ power pow", [](double x, double y) {
    const double z = std::pow(x, y);
    if (std::isfinite(x) && std::isfinite(y) && !std::isfinite(z)) dialect::fail_range("The power is undefined or");
    return z;
  });
  all.add("width_bucket", [](double x, double first, double last, std::int32_t count) {
    if (std::isnan(x) || !std::isfinite(last - first))
      dialect::fail("The bounds must be finite, and the operand a number.");
    return bucket_of(
        x, first, last, count, [](double a, double b) { return (a > b) - (a < b); },
        [&] { return static_cast<std::int32_t>(count * ((x - first) / (last - first))); });
  });
}

void add_exact_functions(Functions& all) {
  add_rounding(all, "round", [](const Numeric& x, int places) { return x.rounded(places); }, true);
  add_rounding(all, "trunc", [](const Numeric& x, int places) { return x.truncated(places); }, true);
  add_rounding(all, "floor", [](const Numeric& x, int) { return x.floor(); }, false);
  add_rounding(all, "ceil ceiling", [](const Numeric& x, int) { return -(-x).floor(); }, false);
  add_rounding(
      all, "sign", [](const Numeric& x, int) { return x.kind == Numeric::Kind::nan ? x : Numeric{x.sign()}; }, false);
  all.add("sqrt", [](const Numeric& x) { return square_root(x); });
  all.add("exp", dialect::exponential);
  all.add("ln", [](const Numeric& x) { return logarithm(x); });
  all.add("log log10", [](const Numeric& x) { return logarithm(Numeric{10}, x); });
  all.add("log", [](const Numeric& base, const Numeric& x) { return logarithm(base, x); });
  all.add("^ power pow", dialect::power);
  all.add("div", dialect::whole_quotient);
  all.add("gcd", dialect::greatest_common_divisor);
  all.add("lcm", [](const Numeric& a, const Numeric& b) {
    const Numeric divisor = greatest_common_divisor(a, b);
    return !divisor.is_finite() || divisor.sign() == 0 ? divisor
                                                       : (whole_quotient(a, divisor) * b).abs().rounded(divisor.scale);
  });
  all.add("scale", [](const Numeric& x) { return x.is_finite() ? optional(x.scale) : std::nullopt; });
  all.add("min_scale", [](const Numeric& x) { return x.is_finite() ? optional(x.trimmed().scale) : std::nullopt; });
  all.add("trim_scale", [](const Numeric& x) { return x.trimmed(); });
  all.add("factorial", [](std::int64_t count) {
    if (count < 0 || count > 32'177) dialect::fail_range("The argument of factorial is");
    Numeric product{1};
    for (; count > 1; --count) product.units = product.units * count;
    return product;
  });
  all.add("width_bucket", [](const Numeric& x, const Numeric& first, const Numeric& last, std::int32_t count) {
    if (x.kind == Numeric::Kind::nan || !first.is_finite() || !last.is_finite())
      dialect::fail("The bounds must be finite, and the operand a number.");
    const auto order = [](const Numeric& a, const Numeric& b) { return std::clamp(compare(a, b), -1, 1); };
    return bucket_of(x, first, last, count, order, [&] {
      return static_cast<std::int32_t>(*whole_quotient((x - first) * Numeric{count}, last - first).units.small());
    });
  });
}

}  // namespace

void add_mathematics(Functions& all) {
  add_real_functions(all);
  add_exact_functions(all);
  all.add("int4+of+hex", whole_of_hex<std::int32_t>);
  all.add("int8+of+hex", whole_of_hex<std::int64_t>);
  add_divisors<std::int32_t>(all);
  add_divisors<std::int64_t>(all);
  all.add("to_char", [](const Numeric& number, Text pattern) { return formatted(number, pattern); });
  all.add("to_char", [](std::int64_t number, Text pattern) { return formatted(Numeric{number}, pattern); });
  all.add("to_char", [](std::int32_t number, Text pattern) { return formatted(Numeric{number}, pattern); });
  all.add("to_char", [](double number, Text pattern) {
    return dialect::formatted(number, std::numeric_limits<double>::digits10, pattern);
  });
  all.add("to_char", [](float number, Text pattern) {
    return dialect::formatted(number, std::numeric_limits<float>::digits10, pattern);
  });
  all.add("to_number", dialect::parse_number_by);
  all.native("random", "", "random");
  all.refuse("setseed");
}

}  // namespace lochan::engine::pg
