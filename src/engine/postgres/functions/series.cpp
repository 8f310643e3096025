// generate_series. Where it stands for a table, one of integers comes in parts, and so may have any length.
#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

constexpr std::int64_t series_part_rows = 1 << 15, series_rows_max = 50'000'000;

[[noreturn]] void fail_step() { dialect::fail("step size cannot equal zero"); }

void check_series_size(std::int64_t size) {
  if (size > series_rows_max)
    dialect::fail("A series has more than 50 million rows.", "Only one of integers in FROM may be longer.");
}

dialect::Wide series_size(std::int64_t first, std::int64_t last, std::int64_t step) {
  if (step == 0) fail_step();
  return (step > 0 ? last < first : last > first) ? 0 : ((dialect::Wide{last} - first) / step) + 1;
}

template <typename Whole>
std::vector<Whole> series_slice(Whole first, Whole step, dialect::Wide from, dialect::Wide to) {
  std::vector<Whole> values;
  for (dialect::Wide place = from; place < to; ++place) values.push_back(static_cast<Whole>(first + (place * step)));
  return values;
}

template <typename Whole>
std::vector<Whole> whole_series(Whole first, Whole last, Whole step) {
  const dialect::Wide size = series_size(first, last, step);
  check_series_size(static_cast<std::int64_t>(std::min<dialect::Wide>(size, INT64_MAX)));
  return series_slice(first, step, 0, size);
}

template <typename Whole>
std::vector<Whole> part_of_series(std::int64_t part, Whole first, Whole last, Whole step) {
  const dialect::Wide from = dialect::Wide{part} * series_part_rows;
  return series_slice(first, step, from, std::min(from + series_part_rows, series_size(first, last, step)));
}

// Each step is added to the last value, so a series from 31 January goes on from 28 February.
template <typename Value, typename Next, typename Compare>
std::vector<Value> stepped_series(Value value, const Value& last, int direction, const Next& next,
                                  const Compare& compare) {
  if (direction == 0) fail_step();
  std::vector<Value> values;
  for (; compare(value, last) * direction <= 0; value = next(value)) {
    check_series_size(std::ssize(values));
    values.push_back(value);
  }
  return values;
}

int direction_of(Interval step) { return (span_micros(step) > 0) - (span_micros(step) < 0); }
int order_of(Timestamp a, Timestamp b) { return (a.micros > b.micros) - (a.micros < b.micros); }

std::vector<Instant> instant_series(Instant first, Instant last, Interval step, const dialect::Zone& zone) {
  return stepped_series(
      first, last, direction_of(step), [&](Instant each) { return add(zone, each, step); },
      [](Instant a, Instant b) { return order_of(a.utc, b.utc); });
}

std::vector<Numeric> numeric_series(const Numeric& first, const Numeric& last, const Numeric& step) {
  if (!first.is_finite() || !last.is_finite() || !step.is_finite()) dialect::fail("A series needs finite numbers.");
  return stepped_series(first, last, step.sign(), [&](const Numeric& each) { return each + step; }, dialect::compare);
}

// The type of a series of integers, to whose arguments this adds the step if there is none.
optional<Type> integer_series_type(Formulas& given, std::size_t skipped) {
  std::vector<Type> types;
  for (const Formula& each : given | std::views::drop(skipped)) types.push_back(type_of(each));
  const Overload* overload = find_function("generate_series")->choose(types, false);
  if (overload == nullptr || !overload->parameters[0].is_integer()) return std::nullopt;
  if (types.size() == 2) given.push_back(constant(dd::Value::INTEGER(1)));
  return overload->parameters[0];
}

}  // namespace

void add_series(Functions& all) {
  constexpr const char* name = "generate_series";
  all.add(name, whole_series<std::int32_t>);
  all.add(name, whole_series<std::int64_t>);
  all.add(name, numeric_series);
  all.add(name, [](std::int32_t first, std::int32_t last) { return whole_series(first, last, 1); });
  all.add(name, [](std::int64_t first, std::int64_t last) { return whole_series<std::int64_t>(first, last, 1); });
  all.add(name, [](const Numeric& first, const Numeric& last) { return numeric_series(first, last, {1}); });
  all.add(name, [](Timestamp first, Timestamp last, Interval step) {
    return stepped_series(first, last, direction_of(step), [&](Timestamp each) { return add(each, step); }, order_of);
  });
  all.add(name, [](const Formats& formats, Instant first, Instant last, Interval step) {
    return instant_series(first, last, step, formats.zone);
  });
  all.add(name, instant_series);
  all.mark_sets(name);
  all.form("parts+of+series", 1, [](Binder& binder, Formulas& given) {
    if (!integer_series_type(given, 0)) return constant(dd::Value::BIGINT(1));
    return binder.apply(kernel("parts",
                               [](std::int64_t first, std::int64_t last, std::int64_t step) {
                                 return static_cast<std::int64_t>(
                                     (series_size(first, last, step) + series_part_rows - 1) / series_part_rows);
                               }),
                        std::move(given));
  });
  all.form("part+of+series", 2, [](Binder& binder, Formulas& given) {
    if (const auto type = integer_series_type(given, 1))
      return binder.apply(*type == Oid::int4 ? kernel("part", part_of_series<std::int32_t>)
                                             : kernel("part", part_of_series<std::int64_t>),
                          std::move(given));
    given.erase(given.begin());
    return binder.call("generate_series", std::move(given));
  });
}

}  // namespace lochan::engine::pg
