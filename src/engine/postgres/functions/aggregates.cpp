// Sums, and the statistics of one or two columns.
#include <cmath>
#include <duckdb/catalog/catalog_entry/aggregate_function_catalog_entry.hpp>
#include <duckdb/function/function_binder.hpp>
#include <duckdb/parser/parsed_data/create_aggregate_function_info.hpp>

#include "engine/duck/catalog.h"
#include "engine/postgres/binding/registration.h"
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

constexpr auto statistic_names = std::to_array<std::string_view>(
    {"var_pop", "var_samp", "stddev_pop", "stddev_samp", "covar_pop", "covar_samp", "corr", "regr_count", "regr_avgx",
     "regr_avgy", "regr_sxx", "regr_syy", "regr_sxy", "regr_slope", "regr_intercept", "regr_r2"});

// The totals below have `add`, `merge` and `result`, which is given the aggregate's name. One is all zeros at first.
template <typename Value, typename Sum>
struct PlainTotal {
  using Input = Value;
  void add(Value value, Value /*same*/) { merge({value, true}); }
  void merge(const PlainTotal& other) {
    if (other.is_set) sum = std::exchange(is_set, true) ? sum + other.sum : other.sum;
  }
  [[nodiscard]] optional<Sum> result(Text /*name*/) const { return is_set ? optional(sum) : std::nullopt; }

  Sum sum;
  bool is_set;
};

template <bool HasSquares>
struct ExactTotal {
  using Input = Numeric;
  void add(const Numeric& value, const Numeric& /*same*/) {
    ++count;
    sum = sum + value;
    if (HasSquares && value.scale > 8000) dialect::refuse("The variance of numbers with over 8,000 decimals");
    if (HasSquares) squares = squares + (value * value);
  }
  void merge(const ExactTotal& other) { *this = {count + other.count, sum + other.sum, squares + other.squares}; }
  [[nodiscard]] optional<Numeric> result(Text name) const {
    const std::int64_t freedom = name.ends_with("samp") ? count - 1 : count;
    if (freedom <= 0 || !HasSquares) return count > 0 && !HasSquares ? optional(sum) : std::nullopt;
    const Numeric spread = (squares * Numeric{count}) - (sum * sum);
    if (!spread.is_finite()) return Numeric::parse("NaN");
    if (spread.sign() <= 0) return Numeric();
    const Numeric variance = spread / Numeric{dialect::Wide{count} * freedom};
    return name.starts_with("var") ? variance : square_root(variance, variance.scale);
  }

  std::int64_t count = 0;
  Numeric sum, squares;
};

// By the method of Youngs and Cramer. With one column, x and y are the same.
struct RealMoments {
  using Input = double;
  void add(double y, double x) {
    count += 1;
    sum_x += x;
    sum_y += y;
    const double off_x = (x * count) - sum_x;
    const double off_y = (y * count) - sum_y;
    const double scale = count > 1 ? 1 / (count * (count - 1)) : 0;
    xx += off_x * off_x * scale;
    yy += off_y * off_y * scale;
    xy += off_x * off_y * scale;
  }

  void merge(const RealMoments& other) {
    if (count == 0 || other.count == 0) return void(*this = count == 0 ? other : *this);
    const double off_x = (sum_x / count) - (other.sum_x / other.count);
    const double off_y = (sum_y / count) - (other.sum_y / other.count);
    const double weight = count * other.count / (count + other.count);
    *this = {count + other.count,
             sum_x + other.sum_x,
             sum_y + other.sum_y,
             xx + other.xx + (weight * off_x * off_x),
             yy + other.yy + (weight * off_y * off_y),
             xy + other.xy + (weight * off_x * off_y)};
  }

  [[nodiscard]] optional<double> result(Text name) const {
    const double freedom = name.ends_with("samp") ? count - 1 : count;
    if (name == "regr_count") return count;
    if (freedom <= 0) return std::nullopt;
    if (name.starts_with("var") || name.starts_with("covar")) return xy / freedom;
    if (name.starts_with("stddev")) return std::sqrt(xx / freedom);
    if (name.starts_with("regr_avg")) return (name.ends_with('x') ? sum_x : sum_y) / count;
    if (name == "regr_sxx" || name == "regr_syy" || name == "regr_sxy")
      return name == "regr_sxx" ? xx : name == "regr_syy" ? yy : xy;
    if (xx == 0 || (name == "corr" && yy == 0)) return std::nullopt;
    if (name == "corr") return xy / std::sqrt(xx * yy);
    if (name == "regr_r2") return yy == 0 ? 1 : xy * xy / (xx * yy);
    return name == "regr_slope" ? xy / xx : (sum_y - (sum_x * xy / xx)) / count;
  }

  double count, sum_x, sum_y, xx, yy, xy;
};

// The engine moves states as bytes, which these bear, since none points into itself.
template <typename Total>
void use_total(dd::BoundAggregateFunction& function) {
  static constexpr auto totals_in = [](dd::Vector& states, idx_t count, const auto& visit) {
    dd::UnifiedVectorFormat view;
    states.ToUnifiedFormat(view);
    for (idx_t row = 0; row < count; ++row)
      visit(*reinterpret_cast<Total*>(view.GetData<dd::data_ptr_t>()[view.sel->get_index(row)]), row);
  };
  dd::AggregateFunctionCallbacks& callbacks = function.GetCallbacks();
  static_assert(alignof(Total) <= 8, "the engine aligns states no further");
  callbacks.state_size = [](dd::AggregateStateInput&) -> idx_t { return sizeof(Total); };
  callbacks.initialize = [](dd::AggregateStateInput&, dd::data_ptr_t* states, idx_t count) {
    for (idx_t i = 0; i < count; ++i) new (states[i]) Total();
  };
  callbacks.update = [](dd::Vector* inputs, dd::AggregateInputData&, idx_t width, dd::Vector& states, idx_t count) {
    const Reader<typename Total::Input> first(inputs[0]);
    const Reader<typename Total::Input> last(inputs[width - 1]);
    totals_in(states, count, [&](Total& total, idx_t row) {
      if (first.is_null(row) || last.is_null(row)) return;
      const auto value = first.at(row);
      width == 1 ? total.add(value, value) : total.add(value, last.at(row));
    });
  };
  callbacks.combine = [](dd::Vector& parts, dd::Vector& wholes, dd::AggregateInputData&, idx_t count) {
    std::vector<const Total*> sources;
    totals_in(parts, count, [&](const Total& part, idx_t) { sources.push_back(&part); });
    totals_in(wholes, count, [&](Total& whole, idx_t row) { whole.merge(*sources[row]); });
  };
  callbacks.finalize = [](dd::Vector& states, dd::AggregateFinalizeInputData& input, dd::Vector& result, idx_t count,
                          idx_t offset) {
    const Text name = Text(spelled(input.function.GetName())).substr(3);
    totals_in(states, count, [&](const Total& total, idx_t row) {
      Writer<decltype(total.result(name))>::set(result, offset + row, total.result(name));
    });
  };
  if constexpr (!std::is_trivially_destructible_v<Total>)
    callbacks.destructor = [](dd::Vector& states, dd::AggregateInputData&, idx_t count) {
      totals_in(states, count, [](Total& total, idx_t) { total.~Total(); });
    };
  function.SetReturnType(Writer<decltype(Total().result({}))>::type());
}

// The engine takes two aggregates for the same if they have the same code and data, whatever their names.
struct AggregateName final : dd::FunctionData {
  explicit AggregateName(std::string of) : name(std::move(of)) {}
  [[nodiscard]] dd::unique_ptr<FunctionData> Copy() const override { return dd::make_uniq<AggregateName>(name); }
  [[nodiscard]] bool Equals(const FunctionData& other) const override {
    return name == other.Cast<AggregateName>().name;
  }

  std::string name;
};

dd::unique_ptr<dd::FunctionData> bind_native(dd::BindAggregateFunctionInput& input, const std::string& name) {
  dd::ClientContext& context = input.GetClientContext();
  auto& entry = built_in<dd::AggregateFunctionCatalogEntry>(context, name);
  dd::FunctionBinder binder(context);
  dd::ErrorData error;
  const dd::optional_idx place = binder.BindFunction(entry.name, entry.functions, input.GetArguments(), {}, error);
  if (!place.IsValid()) error.Throw();
  const auto bound = binder.BindAggregateFunction(entry.functions.GetFunctionByOffset(place.GetIndex()),
                                                  std::move(input.GetArguments()));
  input.GetArguments() = std::move(bound->GetChildrenMutable());
  input.GetBoundFunction() = bound->Function();
  return std::move(bound->BindInfoMutable());
}

// The engine's min and max would order our types by their bytes.
dd::unique_ptr<dd::FunctionData> bind_min_or_max(dd::BindAggregateFunctionInput& input) {
  Binder binder(input.GetClientContext());
  Formulas& given = input.GetArguments();
  const std::string name = spelled(input.GetBoundFunction().GetName()).substr(3);
  if (!holds_own_type(given[0]->GetReturnType())) return bind_native(input, name);
  given.push_back(binder.key_of(given[0]->Copy()));
  return bind_native(input, "arg_" + name);
}

dd::unique_ptr<dd::FunctionData> bind_aggregate(dd::BindAggregateFunctionInput& input) {
  dd::BoundAggregateFunction& function = input.GetBoundFunction();
  Binder binder(input.GetClientContext());
  Formulas& given = input.GetArguments();
  const Type type = type_of(given[0]);
  const bool is_sum = function.GetName() == "pg_sum";
  const bool is_exact = given.size() == 1 && (type.is_integer() || type == Oid::numeric);
  const Type wanted = is_sum     ? type == Oid::int2   ? Oid::int4
                                   : type == Oid::time ? Oid::interval
                                                       : type
                      : is_exact ? type
                                 : Oid::float8;
  for (Formula& each : given)
    each = wanted == type ? binder.usual(std::move(each)) : binder.cast(std::move(each), wanted);
  for (auto&& [each, declared] : std::views::zip(given, function.GetArguments())) declared = each->GetReturnType();
  if (!is_sum) {
    is_exact ? use_total<ExactTotal<true>>(function) : use_total<RealMoments>(function);
  } else if (is_loose(given[0]->GetReturnType())) {
    use_total<ExactTotal<false>>(function);
    function.SetReturnType(given[0]->GetReturnType());
  } else if (wanted == Oid::int4 || wanted == Oid::float4) {
    wanted == Oid::int4 ? use_total<PlainTotal<std::int32_t, std::int64_t>>(function)
                        : use_total<PlainTotal<float, float>>(function);
  } else {
    return bind_native(input, "sum");
  }
  return dd::make_uniq<AggregateName>(spelled(function.GetName()));
}

void add_aggregate(dd::ClientContext& context, std::string_view name, idx_t width) {
  const dd::vector<dd::LogicalType> parameters(width, dd::LogicalType::ANY);
  dd::AggregateFunction function(dd::Identifier(std::format("pg_{}", name)), parameters, dd::LogicalType::DOUBLE,
                                 nullptr, nullptr, nullptr, nullptr, nullptr,
                                 dd::FunctionNullHandling::DEFAULT_NULL_HANDLING);
  function.GetCallbacks().bind = name == "min" || name == "max" ? bind_min_or_max : bind_aggregate;
  function.SetFallible();
  dd::CreateAggregateFunctionInfo info(std::move(function));
  dd::Catalog::GetSystemCatalog(context).CreateFunction(dd::CatalogTransaction::GetSystemTransaction(*context.db),
                                                        info);
}

}  // namespace

bool is_own_aggregate(std::string_view name) { return name.starts_with("pg_"); }

void register_aggregates(dd::ClientContext& context) {
  for (const char* name : {"sum", "min", "max"}) add_aggregate(context, name, 1);
  for (const std::string_view name : statistic_names)
    add_aggregate(context, name, name.starts_with("var") || name.starts_with("stddev") ? 1 : 2);
}

void add_aggregate_forms(Functions& all) {
  // An average is a sum over a count, and is summed more widely.
  all.form("widened", 1, [](Binder& binder, Formulas& given) {
    const Type type = type_of(given[0]);
    return type.is_integer() || type == Oid::float4
               ? binder.cast(std::move(given[0]), type.is_integer() ? Oid::int8 : Oid::float8)
               : std::move(given[0]);
  });
  all.form("average", 2, [](Binder& binder, Formulas& given) { return binder.call("/", std::move(given)); });
  all.form("ranked", 1, [](Binder& binder, Formulas& given) {
    const Type type = type_of(given[0]);
    return type == Oid::varchar || type == Oid::name || type == Oid::unknown
               ? binder.cast(std::move(given[0]), Oid::text)
               : std::move(given[0]);
  });
  // An aggregate tells its values apart by their bytes.
  all.form("distinct", 1, [](Binder& binder, Formulas& given) {
    if (!is_loose(given[0]->GetReturnType())) return std::move(given[0]);
    const auto places = places_of(given[0]->GetReturnType());
    return places ? binder.call("round", formulas(std::move(given[0]), constant(dd::Value::INTEGER(*places))))
                  : binder.call("trim_scale", std::move(given));
  });
}

}  // namespace lochan::engine::pg
