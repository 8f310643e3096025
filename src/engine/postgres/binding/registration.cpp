#include "engine/postgres/binding/registration.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/function/cast/cast_function_set.hpp>
#include <duckdb/optimizer/optimizer_extension.hpp>
#include <duckdb/parser/parsed_data/create_scalar_function_info.hpp>
#include <duckdb/planner/collation_binding.hpp>

#include "dialect/translation.h"
#include "engine/postgres/binding/binder.h"

namespace lochan::engine::pg {
namespace {

constexpr const char* key_function = "__pg_key";

// The engine keeps only the text of an exception that is not its own.
template <typename Action>
auto as_binder_error(const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw dd::InvalidInputException(error.hint().empty() ? error.what()
                                                         : std::format("{}\n{}", error.what(), error.hint()));
  }
}

Formula bind_call(dd::FunctionBindExpressionInput& input) {
  return as_binder_error([&] {
    Binder binder(input.context);
    const auto name = binder.value_of(input.children.front());
    if (!name || name->IsNull() || name->ToString().empty())
      dialect::fail("The first argument of pg names a function.");
    input.children.erase(input.children.begin());
    return binder.call(name->ToString(), std::move(input.children));
  });
}

Formula bind_key(dd::FunctionBindExpressionInput& input) {
  return Binder(input.context).key_of(std::move(input.children.front()));
}

void add_function(dd::ClientContext& context, const char* name, dd::function_bind_expression_t bind) {
  dd::ScalarFunction function(name, dd::vector<dd::LogicalType>{dd::LogicalType::ANY}, dd::LogicalType::BOOLEAN,
                              nullptr);
  function.GetSignature().AddArgs("arguments", dd::LogicalType::ANY);
  function.SetNullHandling(dd::FunctionNullHandling::SPECIAL_HANDLING);
  function.SetCollationHandling(dd::FunctionCollationHandling::IGNORE_COLLATIONS);
  function.SetBindExpressionCallback(bind);
  dd::CreateScalarFunctionInfo info(std::move(function));
  dd::Catalog::GetSystemCatalog(context).CreateFunction(dd::CatalogTransaction::GetSystemTransaction(*context.db),
                                                        info);
}

struct CastBody final : dd::BoundCastData {
  CastBody(dd::ClientContext& in, Formula formula) : context(in), body(std::move(formula)) {}
  [[nodiscard]] dd::unique_ptr<BoundCastData> Copy() const override {
    return dd::make_uniq<CastBody>(context, body->Copy());
  }

  dd::ClientContext& context;
  Formula body;
};

bool run_cast(dd::Vector& source, dd::Vector& result, idx_t count, dd::CastParameters& parameters) {
  const auto& cast = parameters.cast_data->Cast<CastBody>();
  const bool is_constant = source.GetVectorType() == dd::VectorType::CONSTANT_VECTOR;
  const idx_t rows = is_constant ? std::min<idx_t>(count, 1) : count;
  dd::ExpressionExecutor executor(cast.context, *cast.body);
  // The elements of lists may be more than a chunk holds.
  for (idx_t start = 0; start < rows; start += STANDARD_VECTOR_SIZE) {
    const idx_t size = std::min<idx_t>(rows - start, STANDARD_VECTOR_SIZE);
    dd::DataChunk input;
    input.InitializeEmpty({source.GetType()});
    input.data[0].Slice(source, start, start + size);
    input.SetChildCardinality(size);
    dd::Vector part(result.GetType());
    executor.ExecuteExpression(input, part);
    dd::VectorOperations::Copy(part, result, size, 0, start);
  }
  if (is_constant) result.SetVectorType(dd::VectorType::CONSTANT_VECTOR);
  dd::FlatVector::SetSize(result, count);
  return true;
}

// For the casts that the engine puts in by itself, as between the branches of a UNION.
dd::BoundCastInfo bind_cast(dd::BindCastInput& input, const dd::LogicalType& source, const dd::LogicalType& target) {
  if (source.id() == target.id() && is_loose(source) == is_loose(target) && !is_marked(source))
    return dd::DefaultCasts::ReinterpretCast;
  if (usual_type(source) == usual_type(target)) return dd::DefaultCasts::ReinterpretCast;
  if (!input.context) return nullptr;
  return as_binder_error([&] -> dd::BoundCastInfo {
    Binder binder(*input.context);
    if (is_marked(source) && source.id() == dd::LogicalTypeId::VARCHAR &&
        type_of(target).element().category() == dialect::Category::moment)
      binder.client.has_late_moments = true;
    Formula value = dd::make_uniq<dd::BoundReferenceExpression>(source, 0);
    // A quotient is rounded to be stored, but never so far that it has fewer than 15 digits left.
    if (is_loose(source) && target.id() == dd::LogicalTypeId::DECIMAL) {
      value = binder.apply(
          "stored",
          [places = *places_of(target)](const Numeric& number) {
            const Numeric near = number.rounded(places);
            if (compare(near, number) != 0 && near.units.digits().size() < 15)
              dialect::fail(std::format("{} would lose digits with {} decimals.", excerpt(number.text()), places),
                            "Round it, or cast it to float8.");
            return near;
          },
          std::move(value));
    }
    if (is_loose(source) && type_of(target) == Oid::json) value = binder.json_of(std::move(value), false);
    if (is_loose(source) && type_of(target) == Oid::foreign) value = binder.plain(std::move(value));
    value = binder.convert(binder.usual(std::move(value)), usual_type(target));
    return {run_cast, dd::make_uniq<CastBody>(*input.context, binder.native_cast(std::move(value), target))};
  });
}

void register_casts(dd::CastFunctionSet& casts) {
  using Id = dd::LogicalTypeId;
  const auto add = [&](const dd::LogicalType& from, const dd::LogicalType& to) {
    casts.RegisterCastFunction(from, to, bind_cast);
  };
  std::vector<dd::LogicalType> own_types{marked(Id::VARCHAR), marked(Id::DATE), marked(Id::TIMESTAMP)};
  for (const dd::LogicalType& each : own_types) add(each.id(), each);
  for (int places = 0; places <= dialect::stored_places + 1; ++places) {
    const dd::LogicalType& loose = own_types.emplace_back(loose_type(places));
    for (const Id from : {Id::TINYINT, Id::SMALLINT, Id::INTEGER, Id::BIGINT, Id::HUGEINT, Id::UTINYINT, Id::USMALLINT,
                          Id::UINTEGER, Id::UBIGINT, Id::UHUGEINT, Id::DECIMAL, Id::VARCHAR})
      add(from, loose);
  }
  // One cast to ANY would be simpler, but no function that takes any type would then take ours.
  std::vector<dd::LogicalType> targets = own_types;
  targets.push_back(dd::LogicalType::LIST(dd::LogicalType::ANY));
  std::ranges::copy_if(dd::LogicalType::AllTypes(), std::back_inserter(targets),
                       [](const dd::LogicalType& type) { return !type.IsNested(); });
  for (const dialect::TypeEntry& entry : dialect::known_types()) {
    if (entry.category != dialect::Category::pseudo) targets.push_back(engine_type(entry.oid));
  }
  for (const dd::LogicalType& from : own_types) {
    for (const dd::LogicalType& to : targets) {
      if (from != to) add(from, to);
    }
  }
  casts.RegisterCombineTypesRule(
      {[](const dd::LogicalType& left, const dd::LogicalType& right) { return is_own(left) || is_own(right); },
       [](dd::LogicalTypeResolver& resolver, const dd::LogicalType& left, const dd::LogicalType& right,
          dd::LogicalType& result) {
         return combine_types(left, right, result) ||
                resolver.Operation(plain_type(left, false), plain_type(right, false), result);
       }});
}

// For the values of IN (SELECT …), the engine takes one of its built-in casts, which know none of our types.
class CastRebinder final : public dd::LogicalOperatorVisitor {
 public:
  explicit CastRebinder(dd::ClientContext& context) : context_(context) {}

  Formula VisitReplace(dd::BoundFunctionExpression& call, Formula* /*place*/) override {
    if (!dd::BoundCastExpression::IsCast(call)) return nullptr;
    Formula& value = dd::BoundCastExpression::ChildMutable(call);
    if (value->GetExpressionClass() != dd::ExpressionClass::BOUND_COLUMN_REF ||
        (!holds_own_type(value->GetReturnType()) && !holds_own_type(call.GetReturnType())))
      return nullptr;
    return dd::BoundCastExpression::AddCastToType(context_, std::move(value), call.GetReturnType());
  }

 private:
  dd::ClientContext& context_;
};

}  // namespace

void rebind_subquery_casts(dd::DBConfig& config) {
  dd::OptimizerExtension extension;
  extension.pre_optimize_function = [](dd::OptimizerExtensionInput& input, dd::unique_ptr<dd::LogicalOperator>& plan) {
    const SessionState* session = engine_of(input.context).session;
    if (session != nullptr && session->postgres) CastRebinder(input.context).VisitOperator(*plan);
  };
  dd::OptimizerExtension::Register(config, std::move(extension));
}

Client& Client::of(dd::ClientContext& context) {
  std::shared_ptr<Client>& client = session_of(context).postgres;
  if (!client) {
    client = std::make_shared<Client>();
    client->formats.now = {{now().time_since_epoch().count()}};
  }
  return *client;
}

bool holds_own_type(const dd::LogicalType& type) { return dd::TypeVisitor::Contains(type, is_own); }

void register_dialect(dd::ClientContext& context) {
  add_function(context, "pg", bind_call);
  add_function(context, "pg_with_catalog", bind_call);
  add_function(context, key_function, bind_key);
  register_kernels(context);
  register_aggregates(context);
  register_catalog_tables(context);
  register_copied_rows(context);
  register_casts(dd::CastFunctionSet::Get(context));
  dd::CollationBinding::Get(context).RegisterCollation(
      dd::CollationCallback([](dd::ClientContext&, const dd::LogicalType& type, dd::CollationType) {
        const bool has_key =
            is_own(type) && (is_loose(type) || type_of(type) == Oid::jsonb || type_of(type) == Oid::bpchar);
        return has_key ? dd::vector<std::string>{key_function} : dd::vector<std::string>();
      }));
}

}  // namespace lochan::engine::pg
