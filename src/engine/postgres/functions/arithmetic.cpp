// The operators on numbers. Each is the engine's own wherever that gives the same.
#include <cmath>

#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

// A DECIMAL with more would leave too few digits before its point.
constexpr int capped_places_max = 12;

struct Digits {
  explicit Digits(const Formula& number)
      : is_fixed(number->GetReturnType().GetDecimalProperties(width, places)),
        is_long_constant(width > 18 && number->IsFoldable()) {}
  std::uint8_t width = 0, places = 0;
  bool is_fixed, is_long_constant;
};

// The product of two numbers of 64 bits, which the engine would first widen and then check.
Kernel wide_product(const dd::LogicalType& type) {
  const auto run = [](Client&, dd::DataChunk& arguments, dd::Vector& result, idx_t count) {
    const Reader<std::int64_t> left(arguments.data[0]);
    const Reader<std::int64_t> right(arguments.data[1]);
    auto* products = dd::FlatVector::GetDataMutable<dd::hugeint_t>(result);
    for (idx_t row = 0; row < count; ++row) {
      const dialect::Wide product = dialect::Wide{left.at(row)} * right.at(row);
      products[row] = {static_cast<std::int64_t>(product >> 64), static_cast<std::uint64_t>(product)};
      if (left.is_null(row) || right.is_null(row)) dd::FlatVector::SetNull(result, row, true);
    }
  };
  return {.name = "*", .result = type, .run = run};
}

// Null if the result may not fit a DECIMAL. One whose declared digits pass 38 seldom has as many, and else is an error.
Formula fixed_arithmetic(Binder& binder, const std::string& name, Formulas& given) {
  const Digits left(given[0]);
  const Digits right(given[1]);
  const bool is_product = name == "*";
  const int places = is_product ? left.places + right.places : std::max(left.places, right.places);
  const int width = is_product ? left.width + right.width
                               : std::max(left.width - left.places, right.width - right.places) + places + 1;
  if (!left.is_fixed || !right.is_fixed ||
      (width > 38 && (places > capped_places_max || left.is_long_constant || right.is_long_constant)))
    return nullptr;
  if (width <= 18) return binder.native(name, std::move(given));
  const bool are_narrow = is_product && left.width <= 18 && right.width <= 18;
  for (Formula& each : given) {
    const Digits own(each);
    const int wanted = are_narrow ? 18 : is_product ? std::max<int>(own.width, 19) : std::clamp(width - 1, 19, 38);
    each = binder.native_cast(std::move(each), dd::LogicalType::DECIMAL(wanted, is_product ? own.places : places));
  }
  return are_narrow
             ? call_kernel(binder.context, wide_product(dd::LogicalType::DECIMAL(width, places)), std::move(given))
             : binder.native(name, std::move(given));
}

void add_exact(Functions& all, const std::string& name, Numeric (*operation)(const Numeric&, const Numeric&)) {
  all.build(name == "%" ? "% mod" : name, "numeric numeric",
            [name, loose = kernel(name, operation)](Binder& binder, Formulas& given) {
              if (Formula fixed = name == "%" ? nullptr : fixed_arithmetic(binder, name, given)) return fixed;
              const auto left = places_of(given[0]->GetReturnType());
              const auto right = places_of(given[1]->GetReturnType());
              Kernel chosen = loose;
              if (left && right) chosen.result = loose_type(name == "*" ? *left + *right : std::max(*left, *right));
              return call_kernel(binder.context, std::move(chosen), std::move(given));
            });
}

template <typename Whole>
void add_integer_operators(Functions& all) {
  using Bits = std::make_unsigned_t<std::common_type_t<Whole, int>>;
  static constexpr int shift_mask = (8 * sizeof(Bits)) - 1;
  const std::string type(Codec<Whole>::type.entry().name);
  const std::string both = type + ' ' + type;
  for (const char* name : {"+", "-", "*", "&", "|"}) all.native(name, both, name);
  all.native("#", both, "xor");
  all.native("-", type, "-");
  all.native("~", type, "~");
  all.native("@ abs", type, "abs");
  all.add("/", [](Whole a, Whole b) {
    if (b == 0) dialect::fail_division();
    if (b == -1 && a == std::numeric_limits<Whole>::min()) dialect::fail_range(Codec<Whole>::type.sql_name());
    return static_cast<Whole>(a / b);
  });
  all.add("% mod", [](Whole a, Whole b) {
    return b == 0 ? (dialect::fail_division(), a) : static_cast<Whole>(b == -1 ? 0 : a % b);
  });
  all.add("<<",
          [](Whole a, std::int32_t count) { return static_cast<Whole>(static_cast<Bits>(a) << (count & shift_mask)); });
  all.add(">>", [](Whole a, std::int32_t count) { return static_cast<Whole>(a >> (count & shift_mask)); });
}

template <typename Real>
void add_real_operators(Functions& all) {
  const std::string type(Codec<Real>::type.entry().name);
  for (const char* name : {"+", "-", "*"}) all.native(name, type + ' ' + type, name);
  all.native("-", type, "-");
  all.native("@ abs", type, "abs");
  all.add("/", [](Real a, Real b) { return b == 0 && !std::isnan(a) ? (dialect::fail_division(), a) : a / b; });
}

void add_exact_sign(Functions& all, std::string_view names, const char* function,
                    Numeric (*operation)(const Numeric&)) {
  all.build(names, "numeric", [function, loose = kernel(function, operation)](Binder& binder, Formulas& given) {
    Kernel chosen = loose;
    chosen.result = given[0]->GetReturnType();
    return is_loose(chosen.result) ? call_kernel(binder.context, std::move(chosen), std::move(given))
                                   : binder.native(function, std::move(given));
  });
}

}  // namespace

void add_arithmetic(Functions& all) {
  add_integer_operators<std::int16_t>(all);
  add_integer_operators<std::int32_t>(all);
  add_integer_operators<std::int64_t>(all);
  add_real_operators<float>(all);
  add_real_operators<double>(all);
  // Between two kinds of integers or of floats, the narrower is widened.
  for (const char* name : {"+", "-", "*", "/"}) {
    for (const auto& [narrow, wide] :
         {std::pair("int2", "int4"), {"int2", "int8"}, {"int4", "int8"}, {"float4", "float8"}}) {
      const Build widened = [name, type = *Type::named(wide)](Binder& binder, Formulas& given) {
        return binder.call(name,
                           formulas(binder.cast(std::move(given[0]), type), binder.cast(std::move(given[1]), type)));
      };
      all.build(name, std::format("{} {}", narrow, wide), widened);
      all.build(name, std::format("{} {}", wide, narrow), widened);
    }
  }
  for (const char* type : {"int2", "int4", "int8", "float4", "float8", "numeric"})
    all.build("+", type, [](Binder&, Formulas& given) { return std::move(given[0]); });
  add_exact(all, "+", dialect::operator+);
  add_exact(all, "-", dialect::operator-);
  add_exact(all, "*", dialect::operator*);
  add_exact(all, "%", dialect::operator%);
  all.add("/", [](const Numeric& a, const Numeric& b) { return a / b; });
  add_exact_sign(all, "-", "-", [](const Numeric& x) { return -x; });
  add_exact_sign(all, "@ abs", "abs", [](const Numeric& x) { return x.abs(); });
}

}  // namespace lochan::engine::pg
