// Settles the calls of a translated statement by PostgreSQL's rules, once the engine knows their arguments' types.
#pragma once

#include "engine/postgres/binding/kernel.h"

namespace lochan::engine::pg {

template <typename... Each>
Formulas formulas(Each... each) {
  Formulas all;
  (all.push_back(std::move(each)), ...);
  return all;
}

// A bare text or NULL is of the type unknown.
Type type_of(const Formula& formula);
Formula constant(dd::Value value);  // Never of the type unknown.

class Binder {
 public:
  using Body = std::function<Formula(Formulas)>;

  explicit Binder(dd::ClientContext& in) : context(in), client(Client::of(in)) {}

  // binder.cpp. One of PostgreSQL's functions, operators or forms. Where PostgreSQL has none for these types, it is the
  // engine's of that name.
  Formula call(const std::string& name, Formulas arguments);
  Formula native(const std::string& name, Formulas arguments);
  Formula native_cast(Formula value, const dd::LogicalType& type);
  Formula plain(Formula value, bool is_stored = false);
  Formula usual(Formula value);
  // Casts the arguments to the kernel's types, and calls it.
  Formula apply(Kernel kernel, Formulas arguments);
  template <typename Function, typename... Each>
  Formula apply(const std::string& name, Function function, Each... each) {
    return apply(kernel(name, std::move(function)), formulas(std::move(each)...));
  }
  // The body may copy its arguments as it likes, and each is still computed once.
  Formula let(Formulas arguments, const Body& body);
  // The same for each element of the first argument, giving a list.
  Formula each(Formulas arguments, const Body& body);
  Formula each(Formula list, const std::function<Formula(Formula)>& body);
  optional<dd::Value> value_of(const Formula& formula);  // If it is the same for all rows.
  [[noreturn]] static void fail_types(std::string_view what, const Formulas& arguments);

  // casts.cpp
  Formula cast(Formula value, Type type);
  Formula cast(Formula value, Type type, std::span<const int> modifiers);
  Formula convert(Formula value, const dd::LogicalType& type);
  Formula assign(Formula value, const dd::LogicalType& type);
  Formula typed(Formula value);    // Text, if it is unknown.
  Formula text_of(Formula value);  // As the client would be sent it.
  Formula binary_of(Formula value);
  // Brings them all to their common type. False, with nothing changed, if PostgreSQL finds none.
  bool unify(std::span<Formula> values, bool keeps_places = true);

  // comparisons.cpp
  Formula compare(dd::ExpressionType how, Formula left, Formula right);
  Formula key_of(Formula value);  // Compares and sorts natively as the value does in PostgreSQL.

  // functions/json_output.cpp
  Formula json_of(Formula value, bool is_binary);

  dd::ClientContext& context;
  Client& client;

 private:
  Formula bind_body(Formulas arguments, const Body& body, bool maps);
  Formula literal(const dd::Value& text, Type type);
  Formula receive(Formula bytes, const dd::LogicalType& type);
};

Formula is_null(Formula value);
Formula choice(Formula condition, Formula then, Formula otherwise);

// The type in which branches of these two types meet. False if that is for the engine to say.
bool combine_types(const dd::LogicalType& left, const dd::LogicalType& right, dd::LogicalType& result);

}  // namespace lochan::engine::pg
