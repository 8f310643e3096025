#include "engine/postgres/functions/table.h"

namespace lochan::engine::pg {

const Overload* Function::choose(std::span<const Type> given, bool is_operator) const {
  std::vector<std::span<const Type>> signatures;
  signatures.reserve(overloads.size());
  for (const Overload& each : overloads) signatures.emplace_back(each.parameters);
  const auto place = dialect::choose_overload(signatures, given, is_operator);
  return place ? &overloads[*place] : nullptr;
}

void Functions::mark(std::string_view names, const std::function<void(Function&)>& change) {
  for (std::string name : split(names, ' ')) {
    // A plus sign between letters stands for a space.
    if (dialect::is_letter(name.front())) std::ranges::replace(name, '+', ' ');
    change(by_name[name]);
  }
}

void Functions::mark_sets(std::string_view names, const std::vector<std::string>& columns) {
  mark(names, [&](Function& function) {
    function.returns_set = true;
    function.columns = columns;
  });
}

void Functions::add_kernel(std::string_view names, const Kernel& kernel) {
  const auto shared = std::make_shared<const Kernel>(kernel);
  const Build build = [shared](Binder& binder, Formulas& arguments) {
    return call_kernel(binder.context, *shared, std::move(arguments));
  };
  mark(names, [&](Function& function) { function.overloads.push_back({kernel.parameters, build}); });
}

void Functions::build(std::string_view names, std::string_view types, const Build& build) {
  std::vector<Type> parameters;
  for (const std::string& name : types.empty() ? std::vector<std::string>() : split(types, ' '))
    parameters.push_back(name.starts_with("any") ? Type(Oid::any, name.ends_with("[]")) : Type::named(name).value());
  mark(names, [&](Function& function) { function.overloads.push_back({parameters, build}); });
}

void Functions::native(std::string_view names, std::string_view types, const std::string& function,
                       optional<Type> result) {
  build(names, types, [function, result](Binder& binder, Formulas& arguments) {
    Formula bound = binder.native(function, std::move(arguments));
    return result ? binder.native_cast(std::move(bound), engine_type(*result)) : std::move(bound);
  });
}

void Functions::form(std::string_view names, std::size_t arguments_min, const Build& build) {
  mark(names, [&](Function& function) {
    function.form = build;
    function.arguments_min = arguments_min;
  });
}

void Functions::refuse(std::string_view names) {
  for (const std::string& name : split(names, ' '))
    form(name, 0, [name](Binder&, Formulas&) -> Formula {
      dialect::refuse("The function " + name, "SET lochan.dialect = 'duckdb' gives DuckDB's.");
    });
}

const Function* find_function(std::string_view name) {
  static const Functions functions = [] {
    Functions all;
    for (const auto add : {add_forms, add_arithmetic, add_mathematics, add_degree_functions, add_text_functions,
                           add_pattern_functions, add_moment_functions, add_array_functions, add_aggregate_forms,
                           add_series, add_json_functions, add_json_output, add_system_functions})
      add(all);
    return all;
  }();
  const auto found = functions.by_name.find(name);
  return found != functions.by_name.end() ? &found->second : nullptr;
}

Formula texts_of(Binder& binder, std::span<Formula> arguments) {
  Formulas texts;
  for (Formula& each : arguments) texts.push_back(binder.text_of(std::move(each)));
  return texts.empty() ? constant(dd::Value::LIST(dd::LogicalType::VARCHAR, {}))
                       : binder.native("list_value", std::move(texts));
}

}  // namespace lochan::engine::pg
