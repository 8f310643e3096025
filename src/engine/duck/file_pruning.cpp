#include "engine/duck/file_pruning.h"

#include <algorithm>
#include <duckdb/planner/expression/bound_operator_expression.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/filter/constant_filter.hpp>
#include <duckdb/planner/filter/expression_filter.hpp>
#include <duckdb/planner/filter/in_filter.hpp>
#include <duckdb/planner/filter/optional_filter.hpp>
#include <duckdb/storage/statistics/numeric_stats.hpp>

#include "engine/duck/types.h"

namespace lochan::engine {
namespace {

bool is_floating(const iceberg::Type& type) {
  return type.kind == iceberg::TypeKind::float32 || type.kind == iceberg::TypeKind::float64;
}

// One column of one file. An absent bound is an unknown one.
struct Extent {
  Extent(const iceberg::DataFile& file, const iceberg::Field& column) {
    const iceberg::ColumnStats* stats = file.stats_of(column.id);
    if (stats == nullptr || column.type.is_nested()) return;
    may_have_null = stats->null_count != 0;
    may_have_value = stats->null_count != file.record_count;
    lower = bound_value(column.type, stats->lower);
    // Bounds leave NaN out, and DuckDB sorts it above every number.
    if (!is_floating(column.type) || stats->nan_count == 0) upper = bound_value(column.type, stats->upper);
  }

  [[nodiscard]] bool may_compare(dd::ExpressionType comparison, const dd::Value& constant) const {
    if (constant.IsNull() || (lower && lower->type() != constant.type()) ||
        (upper && upper->type() != constant.type())) {
      return true;
    }
    switch (comparison) {
      case dd::ExpressionType::COMPARE_EQUAL:
        return may_have_value && (!lower || *lower <= constant) && (!upper || *upper >= constant);
      case dd::ExpressionType::COMPARE_LESSTHAN:
        return may_have_value && (!lower || *lower < constant);
      case dd::ExpressionType::COMPARE_LESSTHANOREQUALTO:
        return may_have_value && (!lower || *lower <= constant);
      case dd::ExpressionType::COMPARE_GREATERTHAN:
        return may_have_value && (!upper || *upper > constant);
      case dd::ExpressionType::COMPARE_GREATERTHANOREQUALTO:
        return may_have_value && (!upper || *upper >= constant);
      default:
        return true;
    }
  }

  // A query's own IS NULL and IS NOT NULL arrive as expressions.
  [[nodiscard]] bool may_satisfy(const dd::Expression& condition) const {
    const bool wants_null = condition.GetExpressionType() == dd::ExpressionType::OPERATOR_IS_NULL;
    if (!wants_null && condition.GetExpressionType() != dd::ExpressionType::OPERATOR_IS_NOT_NULL) return true;
    const auto& operand = *condition.Cast<dd::BoundOperatorExpression>().children.front();
    if (operand.GetExpressionClass() != dd::ExpressionClass::BOUND_REF) return true;
    return wants_null ? may_have_null : may_have_value;
  }

  [[nodiscard]] bool may_pass(const dd::TableFilter& filter) const {
    const auto child_may_pass = [&](const auto& child) { return !child || may_pass(*child); };
    switch (filter.filter_type) {
      case dd::TableFilterType::IS_NULL:
        return may_have_null;
      case dd::TableFilterType::IS_NOT_NULL:
        return may_have_value;
      case dd::TableFilterType::CONSTANT_COMPARISON:
        return may_compare(filter.Cast<dd::ConstantFilter>().comparison_type,
                           filter.Cast<dd::ConstantFilter>().constant);
      case dd::TableFilterType::IN_FILTER:
        return std::ranges::any_of(filter.Cast<dd::InFilter>().values, [&](const dd::Value& value) {
          return may_compare(dd::ExpressionType::COMPARE_EQUAL, value);
        });
      case dd::TableFilterType::CONJUNCTION_AND:
        return std::ranges::all_of(filter.Cast<dd::ConjunctionAndFilter>().child_filters, child_may_pass);
      case dd::TableFilterType::CONJUNCTION_OR:
        return std::ranges::any_of(filter.Cast<dd::ConjunctionOrFilter>().child_filters, child_may_pass);
      case dd::TableFilterType::EXPRESSION_FILTER:
        return may_satisfy(*filter.Cast<dd::ExpressionFilter>().expr);
      case dd::TableFilterType::OPTIONAL_FILTER:
        return child_may_pass(filter.Cast<dd::OptionalFilter>().child_filter);
      default:
        return true;
    }
  }

  bool may_have_null = true;
  bool may_have_value = true;
  std::optional<dd::Value> lower;
  std::optional<dd::Value> upper;
};

}  // namespace

bool may_match(const iceberg::DataFile& file, const iceberg::Field& column, const dd::TableFilter& filter) {
  return Extent(file, column).may_pass(filter);
}

dd::unique_ptr<dd::BaseStatistics> column_range(const DataFiles& files, const iceberg::Field& column) {
  const dd::LogicalType type = duckdb_type(column.type);
  if (!(type.IsNumeric() || type.IsTemporal()) || is_floating(column.type)) return nullptr;
  std::optional<dd::Value> lowest;
  std::optional<dd::Value> highest;
  bool may_have_null = false;
  for (const auto& file : files) {
    Extent extent(*file, column);
    may_have_null = may_have_null || extent.may_have_null;
    if (!extent.may_have_value) continue;
    if (!extent.lower || !extent.upper) return nullptr;
    if (!lowest || *extent.lower < *lowest) lowest = std::move(extent.lower);
    if (!highest || *extent.upper > *highest) highest = std::move(extent.upper);
  }
  if (!lowest || !highest) return nullptr;
  dd::BaseStatistics range = dd::NumericStats::CreateEmpty(type);
  dd::NumericStats::SetMin(range, *lowest);
  dd::NumericStats::SetMax(range, *highest);
  range.SetHasNoNull();
  if (may_have_null) range.SetHasNull();
  return range.ToUnique();
}

}  // namespace lochan::engine
