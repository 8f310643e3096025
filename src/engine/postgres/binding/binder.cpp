#include "engine/postgres/binding/binder.h"

#include <duckdb/catalog/catalog_entry/scalar_function_catalog_entry.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/function_binder.hpp>

#include "engine/postgres/functions/table.h"
#include "engine/sql/sandbox.h"

namespace lochan::engine::pg {
namespace {

bool is_cheap_to_repeat(const Formula& formula) {
  const dd::ExpressionClass kind = formula->GetExpressionClass();
  return kind == dd::ExpressionClass::BOUND_COLUMN_REF || kind == dd::ExpressionClass::BOUND_REF ||
         kind == dd::ExpressionClass::BOUND_CONSTANT;
}

bool is_operator_name(const std::string& name) { return !dialect::is_letter(name.front()); }

}  // namespace

Type type_of(const Formula& formula) {
  const dd::LogicalType& type = formula->GetReturnType();
  const bool is_literal = formula->GetExpressionClass() == dd::ExpressionClass::BOUND_CONSTANT &&
                          type.id() == dd::LogicalTypeId::VARCHAR && !type.HasAlias();
  return is_literal ? Oid::unknown : type_of(type);
}

// The optimiser folds the COALESCE away.
Formula constant(dd::Value value) {
  Formula bare = dd::make_uniq<dd::BoundConstantExpression>(std::move(value));
  if (bare->GetReturnType() != dd::LogicalType::VARCHAR) return bare;
  auto typed = dd::make_uniq<dd::BoundOperatorExpression>(dd::ExpressionType::OPERATOR_COALESCE, bare->GetReturnType());
  typed->GetChildrenMutable().push_back(std::move(bare));
  return typed;
}

Formula is_null(Formula value) {
  auto test = dd::make_uniq<dd::BoundOperatorExpression>(dd::ExpressionType::OPERATOR_IS_NULL,
                                                         dd::LogicalType(dd::LogicalType::BOOLEAN));
  test->GetChildrenMutable().push_back(std::move(value));
  return test;
}

Formula choice(Formula condition, Formula then, Formula otherwise) {
  return dd::make_uniq<dd::BoundCaseExpression>(std::move(condition), std::move(then), std::move(otherwise));
}

void Binder::fail_types(std::string_view what, const Formulas& arguments) {
  std::vector<std::string> names;
  for (const Formula& each : arguments)
    names.push_back(type_of(each) == Oid::foreign ? each->GetReturnType().ToString() : type_of(each).sql_name());
  dialect::fail(std::format("No function matches {}({}).", what, lochan::join(names, ", ")),
                "Cast its arguments to the types that it takes.");
}

Formula Binder::call(const std::string& name, Formulas arguments) {
  const Function* function = find_function(name);
  if (function != nullptr && function->varies) session_of(context).note_variation(name + "()");
  if (function != nullptr && function->form) {
    if (arguments.size() < function->arguments_min) fail_types(name, arguments);
    if (Formula bound = function->form(*this, arguments)) return bound;
  }
  if (function != nullptr) {
    std::vector<Type> given;
    for (const Formula& each : arguments) given.push_back(type_of(each));
    if (const Overload* overload = function->choose(given, is_operator_name(name))) {
      for (auto&& [argument, type] : std::views::zip(arguments, overload->parameters))
        argument = type.base == Oid::any ? typed(usual(std::move(argument))) : cast(std::move(argument), type);
      return overload->build(*this, arguments);
    }
  }
  for (Formula& each : arguments) each = plain(std::move(each));
  return native(name, std::move(arguments));
}

Formula Binder::native(const std::string& name, Formulas arguments) {
  const auto entry =
      is_refused_function(name)
          ? nullptr
          : dd::Catalog::GetSystemCatalog(context).GetEntry(
                context,
                dd::EntryLookupInfo(dd::CatalogType::SCALAR_FUNCTION_ENTRY,
                                    dd::QualifiedName(SYSTEM_CATALOG, DEFAULT_SCHEMA, dd::Identifier(name))),
                dd::OnEntryNotFound::RETURN_NULL);
  if (!entry || entry->type != dd::CatalogType::SCALAR_FUNCTION_ENTRY) fail_types(name, arguments);
  dd::ErrorData error;
  Formula bound = dd::FunctionBinder(context).BindScalarFunction(
      const_cast<dd::CatalogEntry&>(*entry).Cast<dd::ScalarFunctionCatalogEntry>(), std::move(arguments), error,
      is_operator_name(name));
  if (!bound) error.Throw();
  return bound->GetExpressionClass() == dd::ExpressionClass::BOUND_CONSTANT
             ? constant(bound->Cast<dd::BoundConstantExpression>().GetValue())
             : std::move(bound);
}

Formula Binder::native_cast(Formula value, const dd::LogicalType& type) {
  if (value->GetReturnType() == type) return value;
  // To label a text as varchar and back must not hide its column from the scan.
  if (type.id() == dd::LogicalTypeId::VARCHAR && !type.HasAlias() && is_own(value->GetReturnType()) &&
      dd::BoundCastExpression::IsCast(*value)) {
    Formula& inner = dd::BoundCastExpression::ChildMutable(value->Cast<dd::BoundFunctionExpression>());
    if (inner->GetReturnType() == type && value->GetReturnType().id() == type.id()) return typed(std::move(inner));
  }
  return dd::BoundCastExpression::AddCastToType(context, std::move(value), type);
}

Formula Binder::plain(Formula value, bool is_stored) {
  const dd::LogicalType type = plain_type(value->GetReturnType(), is_stored);
  return native_cast(std::move(value), type);
}

Formula Binder::usual(Formula value) {
  const dd::LogicalType type = usual_type(value->GetReturnType());
  return native_cast(std::move(value), type);
}

Formula Binder::apply(Kernel kernel, Formulas arguments) {
  for (auto&& [argument, type] : std::views::zip(arguments, kernel.parameters))
    argument = cast(std::move(argument), type);
  return call_kernel(context, std::move(kernel), std::move(arguments));
}

Formula Binder::bind_body(Formulas arguments, const Body& body, bool maps) {
  Formulas references;
  for (const Formula& each : arguments) {
    const dd::LogicalType& type = each->GetReturnType();
    references.push_back(dd::make_uniq<dd::BoundReferenceExpression>(
        maps && references.empty() ? dd::ListType::GetChildType(type) : type, references.size()));
  }
  Formula bound = body(std::move(references));
  if (maps && arguments.size() == 1 && bound->GetExpressionClass() == dd::ExpressionClass::BOUND_REF)
    return std::move(arguments.front());
  const dd::LogicalType type = bound->GetReturnType();
  Kernel made{.name = std::format("{} {}", maps ? "each" : "let", bound->ToString()),
              .result = maps ? dd::LogicalType::LIST(type) : type,
              .is_volatile = bound->IsVolatile(),
              .maps = maps};
  made.body.reset(bound.release());
  return call_kernel(context, std::move(made), std::move(arguments));
}

Formula Binder::let(Formulas arguments, const Body& body) {
  return std::ranges::all_of(arguments, is_cheap_to_repeat) ? body(std::move(arguments))
                                                            : bind_body(std::move(arguments), body, false);
}

Formula Binder::each(Formulas arguments, const Body& body) {
  arguments.front() = usual(std::move(arguments.front()));
  if (arguments.front()->GetReturnType().id() != dd::LogicalTypeId::LIST) fail_types("A function of arrays", arguments);
  return bind_body(std::move(arguments), body, true);
}

Formula Binder::each(Formula list, const std::function<Formula(Formula)>& body) {
  return each(formulas(std::move(list)), [&](Formulas element) { return body(std::move(element.front())); });
}

optional<dd::Value> Binder::value_of(const Formula& formula) {
  if (formula->GetExpressionClass() == dd::ExpressionClass::BOUND_CONSTANT)
    return formula->Cast<dd::BoundConstantExpression>().GetValue();
  dd::Value value;
  return formula->IsFoldable() && dd::ExpressionExecutor::TryEvaluateScalar(context, *formula, value) ? optional(value)
                                                                                                      : std::nullopt;
}

}  // namespace lochan::engine::pg
