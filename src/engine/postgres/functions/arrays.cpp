// Arrays are the engine's lists. Most functions work out the places of the elements that they want, and select those.
#include <cmath>
#include <set>

#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {
namespace {

using Places = std::vector<std::int64_t>;
using Keys = List<Bytes>;

bool is_list(const Formula& formula) {
  const dd::LogicalTypeId id = formula->GetReturnType().id();
  return id == dd::LogicalTypeId::LIST || id == dd::LogicalTypeId::ARRAY;
}

Formula size_of(Binder& binder, Formula list) { return binder.native("len", formulas(std::move(list))); }

// Each operand is an array, or else an element. False if they have no common type.
bool unify_elements(Binder& binder, std::span<Formula> given, std::initializer_list<bool> are_arrays) {
  std::vector<Type> types;
  for (const auto& [each, is_array] : std::views::zip(given, are_arrays)) {
    if (type_of(each) != Oid::unknown && type_of(each).is_array != is_array) return false;
    types.push_back(type_of(each).element());
  }
  const auto common = dialect::common_type(types);
  if (!common || *common == Oid::foreign) return false;
  if (*common == Oid::record) return true;
  std::vector<dd::LogicalType> numbers;
  for (auto&& [each, is_array] : std::views::zip(given, are_arrays)) {
    each = binder.cast(std::move(each), {common->base, is_array});
    numbers.push_back(is_array ? dd::ListType::GetChildType(each->GetReturnType()) : each->GetReturnType());
  }
  const dd::LogicalType element = *common == Oid::numeric ? common_number(numbers, true) : engine_type(*common);
  for (auto&& [each, is_array] : std::views::zip(given, are_arrays))
    each = binder.convert(std::move(each), is_array ? dd::LogicalType::LIST(element) : element);
  return true;
}

// Bytes that are equal for equal elements.
Formula keys_of(Binder& binder, Formula list) {
  return binder.each(std::move(list), [&](Formula element) {
    // Without the empty text, a short key would be a number.
    const auto order = [] { return constant(dd::Value("ASC NULLS LAST")); };
    Formula key = binder.native("create_sort_key",
                                formulas(binder.key_of(element->Copy()), order(), constant(dd::Value("")), order()));
    return choice(is_null(std::move(element)), constant(dd::Value(dd::LogicalType::BLOB)), std::move(key));
  });
}

Formula same_as(Binder& binder, Formula list, Formula wanted) {
  return binder.each(formulas(std::move(list), std::move(wanted)), [&](Formulas own) {
    return binder.compare(dd::ExpressionType::COMPARE_NOT_DISTINCT_FROM, std::move(own[0]), std::move(own[1]));
  });
}

template <typename Place>
std::vector<Place> places_where(const List<bool>& marks, bool wanted) {
  std::vector<Place> places;
  for (std::size_t i = 0; i < marks.size(); ++i) {
    if (marks[i] == wanted) places.push_back(static_cast<Place>(i + 1));
  }
  return places;
}

// `choose` gets copies of the arguments, and gives places in the first.
Formula selected(Binder& binder, Formulas arguments, const char* function, const Binder::Body& choose) {
  return binder.let(std::move(arguments), [&](Formulas own) {
    Formula list = own[0]->Copy();
    return binder.native(function, formulas(std::move(list), choose(std::move(own))));
  });
}

// NULL adds nothing, unless both are.
Formula joined_arrays(Binder& binder, Formula left, Formula right) {
  return binder.let(formulas(std::move(left), std::move(right)), [&](Formulas own) {
    Formula both = binder.native_cast(binder.native("list_concat", formulas(own[0]->Copy(), own[1]->Copy())),
                                      own[0]->GetReturnType());
    return choice(is_null(own[0]->Copy()), own[1]->Copy(), std::move(both));
  });
}

Formula bind_join(Binder& binder, Formulas& given, bool left_is_array, bool right_is_array) {
  if (given.size() != 2 || !unify_elements(binder, given, {left_is_array, right_is_array})) return nullptr;
  const auto as_array = [&](idx_t side, bool is_array) {
    return is_array ? std::move(given[side]) : binder.native("list_value", formulas(std::move(given[side])));
  };
  return joined_arrays(binder, as_array(0, left_is_array), as_array(1, right_is_array));
}

Formula bind_containment(Binder& binder, Formulas& given, const std::string& name) {
  if (!(type_of(given[0]).is_array || type_of(given[1]).is_array) || !unify_elements(binder, given, {true, true}))
    return nullptr;
  if (name == "<@") std::swap(given[0], given[1]);
  return binder.apply(
      name,
      [wants_all = name != "&&"](const Keys& outer, const Keys& inner) {
        const std::set<optional<Text>> held(outer.begin(), outer.end());
        const auto is_held = [&](const optional<Bytes>& key) { return key && held.contains(*key); };
        return wants_all ? std::ranges::all_of(inner, is_held) : std::ranges::any_of(inner, is_held);
      },
      keys_of(binder, std::move(given[0])), keys_of(binder, std::move(given[1])));
}

void add_array_access(Functions& all) {
  all.form("array", 0, [](Binder& binder, Formulas& given) {
    if (given.empty()) return constant(dd::Value::LIST(dd::LogicalType::VARCHAR, {}));
    if (std::ranges::any_of(given, is_list))
      dialect::refuse("An array of several dimensions", "Write [[1], [2]] for a list of lists.");
    binder.unify(given);
    return binder.native("list_value", std::move(given));
  });
  all.form("flat", 1, [](Binder&, Formulas& given) {
    if (!is_list(given[0]) || type_of(dd::ListType::GetChildType(given[0]->GetReturnType())).is_array)
      dialect::refuse("An array of several dimensions", "Use list() for a list of lists.");
    return std::move(given[0]);
  });
  all.form("[]", 2, [](Binder& binder, Formulas& given) {
    if (type_of(given[0]) == Oid::jsonb) {
      Formula path = texts_of(binder, std::span(given).last(1));
      return binder.call("#>", formulas(std::move(given[0]), std::move(path)));
    }
    if (is_list(given[0]))
      given[1] = binder.apply(
          "place", [](std::int32_t place) { return place > 0 ? optional<std::int64_t>(place) : std::nullopt; },
          std::move(given[1]));
    const bool is_map = given[0]->GetReturnType().id() == dd::LogicalTypeId::MAP;
    return binder.native(is_map ? "map_extract_value" : "array_extract", std::move(given));
  });
  all.form("[:]", 3, [](Binder& binder, Formulas& given) {
    if (!is_list(given[0])) return binder.native("array_slice", std::move(given));
    return selected(binder,
                    formulas(std::move(given[0]), binder.cast(std::move(given[1]), Oid::int4),
                             binder.cast(std::move(given[2]), Oid::int4)),
                    "list_select", [&](Formulas own) {
                      return binder.apply(
                          "slice",
                          [](std::int64_t size, std::int64_t first, std::int64_t last) {
                            first = std::max<std::int64_t>(first, 1);
                            return std::views::iota(first, std::max(std::min(last, size) + 1, first)) |
                                   std::ranges::to<Places>();
                          },
                          size_of(binder, std::move(own[0])), std::move(own[1]), std::move(own[2]));
                    });
  });
  all.form("unnest", 1, [](Binder& binder, Formulas& given) {
    return given.size() == 1 ? binder.usual(std::move(given[0])) : nullptr;
  });
  all.mark_sets("unnest generate_subscripts");
}

template <typename Measure>
void add_array_measure(Functions& all, std::string_view names, const char* types, const Measure& measure) {
  all.build(names, types, [made = kernel(std::string(names), measure)](Binder& binder, Formulas& given) {
    if (!is_list(given[0])) Binder::fail_types(made.name, given);
    given[0] = size_of(binder, std::move(given[0]));
    return binder.apply(made, std::move(given));
  });
}

void add_array_measures(Functions& all) {
  using Size = std::int32_t;
  const auto subscripts = [](Size size, Size dimension, bool is_reversed) {
    auto places = std::views::iota(1, dimension == 1 ? size + 1 : 1) | std::ranges::to<std::vector>();
    if (is_reversed) std::ranges::reverse(places);
    return places;
  };
  add_array_measure(all, "cardinality", "any[]", [](Size size) { return size; });
  add_array_measure(all, "array_length array_upper", "any[] int4", [](Size size, Size dimension) {
    return size > 0 && dimension == 1 ? optional(size) : std::nullopt;
  });
  add_array_measure(all, "array_lower", "any[] int4",
                    [](Size size, Size dimension) { return size > 0 && dimension == 1 ? optional(1) : std::nullopt; });
  add_array_measure(all, "array_ndims", "any[]", [](Size size) { return size > 0 ? optional(1) : std::nullopt; });
  add_array_measure(all, "array_dims", "any[]",
                    [](Size size) { return size > 0 ? optional(std::format("[1:{}]", size)) : std::nullopt; });
  add_array_measure(all, "generate_subscripts", "any[] int4",
                    [=](Size size, Size dimension) { return subscripts(size, dimension, false); });
  add_array_measure(all, "generate_subscripts", "any[] int4 bool", subscripts);
}

void add_array_searches(Functions& all) {
  for (const std::string name : {"@>", "<@", "&&"})
    all.form(name, 2, [name](Binder& binder, Formulas& given) { return bind_containment(binder, given, name); });
  all.form("array_position", 2, [](Binder& binder, Formulas& given) -> Formula {
    if (!unify_elements(binder, given, {true, false})) return nullptr;
    return binder.apply(
        "array_position",
        [](const List<bool>& marks, std::int32_t start) -> optional<std::int32_t> {
          const auto places = places_where<std::int32_t>(marks, true);
          const auto found = std::ranges::lower_bound(places, start);
          return found == places.end() ? std::nullopt : optional(*found);
        },
        same_as(binder, std::move(given[0]), std::move(given[1])),
        given.size() > 2 ? std::move(given[2]) : constant(dd::Value::INTEGER(1)));
  });
  all.form("array_positions", 2, [](Binder& binder, Formulas& given) -> Formula {
    if (!unify_elements(binder, given, {true, false})) return nullptr;
    return binder.apply("array_positions", places_where<std::int32_t>,
                        same_as(binder, std::move(given[0]), std::move(given[1])), constant(dd::Value::BOOLEAN(true)));
  });
  all.form("width_bucket", 2, [](Binder& binder, Formulas& given) -> Formula {
    if (given.size() != 2 || !unify_elements(binder, given, {false, true})) return nullptr;
    return binder.apply(
        "width_bucket",
        [](const Keys& one, const Keys& bounds) {
          return one[0].transform([&](Text key) {
            return static_cast<std::int32_t>(
                std::ranges::upper_bound(bounds, key, {},
                                         [](const auto& each) { return Text(each.value_or(Bytes())); }) -
                bounds.begin());
          });
        },
        keys_of(binder, binder.native("list_value", formulas(std::move(given[0])))),
        keys_of(binder, std::move(given[1])));
  });
}

void add_array_changes(Functions& all) {
  all.form("array_cat", 2, [](Binder& binder, Formulas& given) { return bind_join(binder, given, true, true); });
  all.form("array_append", 2, [](Binder& binder, Formulas& given) { return bind_join(binder, given, true, false); });
  all.form("array_prepend", 2, [](Binder& binder, Formulas& given) { return bind_join(binder, given, false, true); });
  all.form("||", 2, [](Binder& binder, Formulas& given) -> Formula {
    const auto is_array = [&](idx_t side) {
      return type_of(given[side]).is_array || type_of(given[side]) == Oid::unknown;
    };
    if (!is_list(given[0]) && !is_list(given[1])) return nullptr;
    Formula joined = bind_join(binder, given, is_array(0), is_array(1));
    return joined ? std::move(joined)
                  : binder.native("||", formulas(binder.plain(std::move(given[0])), binder.plain(std::move(given[1]))));
  });
  all.form("array_remove", 2, [](Binder& binder, Formulas& given) -> Formula {
    if (!unify_elements(binder, given, {true, false})) return nullptr;
    return selected(binder, std::move(given), "list_select", [&](Formulas own) {
      return binder.apply("others", places_where<std::int64_t>, same_as(binder, std::move(own[0]), std::move(own[1])),
                          constant(dd::Value::BOOLEAN(false)));
    });
  });
  all.form("array_replace", 3, [](Binder& binder, Formulas& given) -> Formula {
    if (!unify_elements(binder, given, {true, false, false})) return nullptr;
    return binder.each(std::move(given), [&](Formulas own) {
      return choice(binder.compare(dd::ExpressionType::COMPARE_NOT_DISTINCT_FROM, own[0]->Copy(), std::move(own[1])),
                    std::move(own[2]), own[0]->Copy());
    });
  });
  all.form("array_sort", 1, [](Binder& binder, Formulas& given) -> Formula {
    const auto is_flag = [](const Formula& each) { return type_of(each) == Oid::boolean; };
    if (!type_of(given[0]).is_array || given.size() > 3 || !std::ranges::all_of(given | std::views::drop(1), is_flag))
      return nullptr;
    if (given.size() == 1) given.push_back(constant(dd::Value::BOOLEAN(false)));
    return selected(binder, std::move(given), "list_select", [&](Formulas own) {
      return binder.apply(
          "array_sort",
          [](const Keys& keys, bool descends, bool has_nulls_first) {
            Places places = std::views::iota(std::int64_t{1}, std::ssize(keys) + 1) | std::ranges::to<Places>();
            std::ranges::stable_sort(
                places,
                [&](const auto& a, const auto& b) {
                  return a && b            ? descends ? Text(*b) < Text(*a) : Text(*a) < Text(*b)
                         : has_nulls_first ? !a && b
                                           : a && !b;
                },
                [&](std::int64_t place) { return keys[place - 1]; });
            return places;
          },
          keys_of(binder, std::move(own[0])), own[1]->Copy(), own.back()->Copy());
    });
  });
  const auto add_cut = [&](const char* name, const char* types, const Kernel& choose) {
    all.build(name, types, [choose](Binder& binder, Formulas& given) {
      return selected(binder, std::move(given), "list_select", [&](Formulas own) {
        return own[0] = size_of(binder, std::move(own[0])), binder.apply(choose, std::move(own));
      });
    });
  };
  add_cut("array_reverse", "any[]", kernel("reversed", [](std::int64_t size) {
            return std::views::iota(std::int64_t{1}, size + 1) | std::views::reverse | std::ranges::to<Places>();
          }));
  add_cut("trim_array", "any[] int4", kernel("trimmed", [](std::int64_t size, std::int64_t count) {
            if (count < 0 || count > size)
              dialect::fail(std::format("The number of elements to trim must be between 0 and {}.", size));
            return std::views::iota(std::int64_t{1}, size - count + 1) | std::ranges::to<Places>();
          }));
  for (const char* types : {"any[] text", "any[] text text"}) {
    all.build("array_to_string", types, [](Binder& binder, Formulas& given) {
      return binder.apply(
          "array_to_string",
          [](const List<Text>& elements, Text separator, optional<Text> null) {
            std::vector<std::string> parts;
            for (const auto& each : elements) {
              if (each || null) parts.emplace_back(each ? *each : *null);
            }
            return lochan::join(parts, separator);
          },
          binder.each(std::move(given[0]), [&](Formula element) { return binder.text_of(std::move(element)); }),
          std::move(given[1]), given.size() > 2 ? std::move(given[2]) : constant(dd::Value()));
    });
  }
}

void check_fraction(double fraction) {
  if (std::isnan(fraction) || fraction < 0 || fraction > 1)
    dialect::fail(std::format("percentile value {} is not between 0 and 1", fraction));
}

template <typename Value, typename Between>
optional<Value> interpolated(const List<Value>& values, double fraction, const Between& between) {
  check_fraction(fraction);
  if (values.empty()) return std::nullopt;
  const double place = fraction * static_cast<double>(values.size() - 1);
  const Value& below = *values[static_cast<std::size_t>(place)];
  return place == std::floor(place)
             ? below
             : between(below, *values[static_cast<std::size_t>(place) + 1], place - std::floor(place));
}

// The first argument is a group's values in order. The fraction may be an array of them.
Build for_each_fraction(const std::function<Formula(Binder&, Formula, Formula)>& one) {
  return [one](Binder& binder, Formulas& given) {
    if (!is_list(given[1])) return one(binder, std::move(given[0]), binder.cast(std::move(given[1]), Oid::float8));
    return binder.let(formulas(binder.cast(std::move(given[1]), Type(Oid::float8).array()), std::move(given[0])),
                      [&](Formulas outer) {
                        Formula is_empty = is_null(outer[1]->Copy());
                        Formula all = binder.each(std::move(outer), [&](Formulas own) {
                          return one(binder, std::move(own[1]), std::move(own[0]));
                        });
                        Formula none = constant(dd::Value(all->GetReturnType()));
                        return choice(std::move(is_empty), std::move(none), std::move(all));
                      });
  };
}

void add_ordered_sets(Functions& all) {
  all.form("ordered+percentile_cont", 2, for_each_fraction([](Binder& binder, Formula values, Formula fraction) {
             const auto of_spans = [](const List<Interval>& spans, double at) {
               return interpolated(spans, at,
                                   [](Interval a, Interval b, double share) { return a + multiplied(b + -a, share); });
             };
             const auto of_numbers = [](const List<double>& numbers, double at) {
               return interpolated(numbers, at, [](double a, double b, double share) { return a + (share * (b - a)); });
             };
             const bool are_spans = type_of(values).base == Oid::interval || type_of(values).base == Oid::time;
             return binder.apply(are_spans ? kernel("percentile", of_spans) : kernel("percentile", of_numbers),
                                 formulas(std::move(values), std::move(fraction)));
           }));
  all.form("ordered+percentile_disc", 2, for_each_fraction([](Binder& binder, Formula values, Formula fraction) {
             return selected(
                 binder, formulas(std::move(values), std::move(fraction)), "list_extract", [&](Formulas own) {
                   return binder.apply(
                       "percentile",
                       [](std::int64_t size, double at) {
                         return check_fraction(at),
                                std::max<std::int64_t>(std::llrint(std::ceil(at * static_cast<double>(size))), 1);
                       },
                       size_of(binder, std::move(own[0])), std::move(own[1]));
                 });
           }));
  all.form("ordered+mode", 1, [](Binder& binder, Formulas& given) {
    return selected(binder, std::move(given), "list_extract", [&](Formulas own) {
      return binder.apply(
          "mode",
          [](const Keys& keys) -> optional<std::int64_t> {
            if (keys.empty()) return std::nullopt;
            auto runs = keys | std::views::chunk_by([](const auto& a, const auto& b) { return Text(*a) == Text(*b); });
            return (*std::ranges::max_element(runs, {}, std::ranges::size)).begin() - keys.begin() + 1;
          },
          keys_of(binder, std::move(own[0])));
    });
  });
}

}  // namespace

void add_array_functions(Functions& all) {
  add_array_access(all);
  add_array_measures(all);
  add_array_searches(all);
  add_array_changes(all);
  add_ordered_sets(all);
}

}  // namespace lochan::engine::pg
