// PostgreSQL's functions and operators, and the forms that a translated statement uses.
#pragma once

#include <map>

#include "dialect/translation.h"
#include "engine/postgres/binding/binder.h"

namespace lochan::engine::pg {

using Build = std::function<Formula(Binder&, Formulas&)>;

struct Overload {
  std::vector<Type> parameters;
  Build build;  // Gets arguments of those types.
};

struct Function : dialect::FunctionFacts {
  [[nodiscard]] const Overload* choose(std::span<const Type> given, bool is_operator) const;

  // Gets the arguments as they are, before any overload. If it returns null, it has taken none of them away.
  Build form;
  std::size_t arguments_min = 0;
  std::vector<Overload> overloads;
  bool varies = false;  // Its result may differ for the same rows.
};

// Names and types are given with spaces between them. The type "any" is every one.
class Functions {
 public:
  template <typename Callable>
  void add(std::string_view names, Callable callable) {
    add_kernel(names, kernel(std::string(names), std::move(callable)));
  }
  void add_kernel(std::string_view names, const Kernel& kernel);
  void build(std::string_view names, std::string_view types, const Build& build);
  // The engine's function does the same. `result` is PostgreSQL's type, if that is another.
  void native(std::string_view names, std::string_view types, const std::string& function, optional<Type> result = {});
  void form(std::string_view names, std::size_t arguments_min, const Build& build);
  // PostgreSQL has it, and the engine's function of that name would give another answer.
  void refuse(std::string_view names);
  void mark(std::string_view names, const std::function<void(Function&)>& change);
  void mark_sets(std::string_view names, const std::vector<std::string>& columns = {});

  std::map<std::string, Function, std::less<>> by_name;
};

const Function* find_function(std::string_view name);

// The arguments as a list of texts, for a function that takes any number of any types.
Formula texts_of(Binder& binder, std::span<Formula> arguments);

void add_forms(Functions& all);
void add_arithmetic(Functions& all);
void add_mathematics(Functions& all);
void add_degree_functions(Functions& all);
void add_text_functions(Functions& all);
void add_pattern_functions(Functions& all);
void add_moment_functions(Functions& all);
void add_array_functions(Functions& all);
void add_aggregate_forms(Functions& all);
void add_series(Functions& all);
void add_json_functions(Functions& all);
void add_json_output(Functions& all);
void add_system_functions(Functions& all);

}  // namespace lochan::engine::pg
