#include "engine/refresh/plan_reader.h"

#include <algorithm>
#include <duckdb/catalog/catalog_entry/window_function_catalog_entry.hpp>
#include <duckdb/optimizer/deliminator.hpp>
#include <duckdb/optimizer/filter_pushdown.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/operator/list.hpp>
#include <duckdb/planner/planner.hpp>

#include "engine/duck/catalog.h"
#include "engine/postgres/binding/registration.h"
#include "engine/refresh/correlation.h"
#include "engine/refresh/functions.h"
#include "engine/refresh/grouping_sets.h"
#include "engine/refresh/set_operations.h"
#include "engine/refresh/wanted_columns.h"

namespace lochan::engine::refresh {
namespace {

class PlanReader {
 public:
  using Operator = dd::unique_ptr<dd::LogicalOperator>;
  using Bindings = dd::vector<dd::ColumnBinding>;
  using Type = dd::LogicalOperatorType;

  PlanReader(dd::ClientContext& context, const std::map<std::string, Plan>& stand_ins, dd::LogicalOperator& root)
      : context_(context), stand_ins_(stand_ins), wanted_(wanted_columns(root)) {}

  Plan read_result(Operator& root) {
    const Bindings columns = root->GetColumnBindings();
    return read(root).picked(columns);
  }

 private:
  // A plan, and what DuckDB calls each of its columns.
  struct Named {
    Plan plan;
    Bindings names;

    Named(Plan rows, Bindings columns) : plan(std::move(rows)), names(std::move(columns)) {
      names.resize(plan->width());
    }
    [[nodiscard]] Plan picked(const Bindings& columns) const {
      Columns places;
      for (const dd::ColumnBinding& column : columns) places.push_back(place_of(names, column));
      return pick(plan, places);
    }
  };

  static idx_t place_of(const Bindings& names, const dd::ColumnBinding& column) {
    const auto found = std::ranges::find(names, column);
    if (found == names.end()) throw Obstacle("a subquery of this shape");
    return found - names.begin();
  }

  static Formula formula(const dd::Expression& expression, const Bindings& names) {
    dd::unique_ptr<dd::Expression> copy = expression.Copy();
    dd::ExpressionIterator::VisitExpressionMutable<dd::BoundColumnRefExpression>(
        copy, [&](dd::BoundColumnRefExpression& column, dd::unique_ptr<dd::Expression>& place) {
          place =
              dd::make_uniq<dd::BoundReferenceExpression>(column.GetReturnType(), place_of(names, column.Binding()));
        });
    return Formula(copy.release());
  }

  static Formulas formulas(const dd::vector<dd::unique_ptr<dd::Expression>>& expressions, const Bindings& names) {
    Formulas all;
    for (const auto& expression : expressions) all.push_back(formula(*expression, names));
    return all;
  }

  // The wanted ones among an operator's expressions. Their names are added to `names`.
  Formulas wanted_formulas(const dd::LogicalOperator& op, dd::TableIndex table, const Named& input,
                           Bindings& names) const {
    Formulas wanted;
    for (idx_t i = 0; i < op.expressions.size(); ++i) {
      if (!wanted_.contains(column_at(table, i))) continue;
      wanted.push_back(formula(*op.expressions[i], input.names));
      names.push_back(column_at(table, i));
    }
    return wanted;
  }

  static bool stands_alone(dd::LogicalOperator& op) {
    if (op.type == Type::LOGICAL_CTE_REF || op.type == Type::LOGICAL_DELIM_GET) return false;
    if (op.type == Type::LOGICAL_GET && op.Cast<dd::LogicalGet>().GetTable()) return false;
    return std::ranges::all_of(op.children, [](const Operator& child) { return stands_alone(*child); });
  }

  static bool chooses_rows(dd::LogicalOperator& op) {
    if (op.type == Type::LOGICAL_FILTER) return chooses_rows(*op.children[0]);
    return op.type == Type::LOGICAL_DISTINCT &&
           op.Cast<dd::LogicalDistinct>().distinct_type == dd::DistinctType::DISTINCT_ON &&
           op.Cast<dd::LogicalDistinct>().order_by;
  }

  Named read(Operator& op) {
    if (stands_alone(*op)) return read_constant(op);
    switch (op->type) {
      case Type::LOGICAL_GET:
        return op->children.empty() ? read_scan(op->Cast<dd::LogicalGet>()) : read_elements(op->Cast<dd::LogicalGet>());
      case Type::LOGICAL_CTE_REF:
        return read_cte_use(op->Cast<dd::LogicalCTERef>());
      case Type::LOGICAL_MATERIALIZED_CTE:
        return read_cte(op->Cast<dd::LogicalMaterializedCTE>());
      case Type::LOGICAL_DELIM_GET:
        return {correlated_.back(), op->GetColumnBindings()};
      case Type::LOGICAL_UNION:
      case Type::LOGICAL_INTERSECT:
      case Type::LOGICAL_EXCEPT:
        return read_set_operation(op->Cast<dd::LogicalSetOperation>());
      case Type::LOGICAL_CROSS_PRODUCT:
      case Type::LOGICAL_ANY_JOIN:
      case Type::LOGICAL_COMPARISON_JOIN:
      case Type::LOGICAL_DELIM_JOIN:
        return read_join(*op);
      case Type::LOGICAL_RECURSIVE_CTE:
        throw Obstacle("WITH RECURSIVE");
      case Type::LOGICAL_ASOF_JOIN:
        throw Obstacle("ASOF JOIN");
      case Type::LOGICAL_POSITIONAL_JOIN:
        throw Obstacle("POSITIONAL JOIN");
      default: {
        // DISTINCT ON has no other way to say which row it means, so its ORDER BY asks for no order of the result.
        const bool is_order_of_choice = !is_limited_ && chooses_rows(*op->children.at(0));
        const bool was_limited =
            std::exchange(is_limited_, op->type == Type::LOGICAL_LIMIT ||
                                           (is_limited_ && op->type != Type::LOGICAL_AGGREGATE_AND_GROUP_BY));
        const Named input = read(op->children[0]);
        is_limited_ = was_limited;
        return read_above(*op, input, is_order_of_choice);
      }
    }
  }

  Named read_above(dd::LogicalOperator& op, const Named& input, bool is_order_of_choice) {
    Bindings names;
    switch (op.type) {
      case Type::LOGICAL_FILTER:
        return {filter_by_marks(input.plan, formulas(op.expressions, input.names)), input.names};
      case Type::LOGICAL_PROJECTION: {
        Formulas outputs = wanted_formulas(op, op.GetTableIndex().front(), input, names);
        return {project(input.plan, std::move(outputs)), names};
      }
      case Type::LOGICAL_UNNEST:
        names = dd::LogicalOperator::GenerateColumnBindings(op.GetTableIndex().front(), op.expressions.size());
        return {unnest(input.plan, formulas(op.expressions, input.names)), concatenated(input.names, names)};
      case Type::LOGICAL_AGGREGATE_AND_GROUP_BY:
        return read_aggregate(op.Cast<dd::LogicalAggregate>(), input);
      case Type::LOGICAL_DISTINCT:
        return read_distinct(op.Cast<dd::LogicalDistinct>(), input);
      case Type::LOGICAL_WINDOW:
        return read_windows(op, input);
      case Type::LOGICAL_ORDER_BY:
        return is_order_of_choice ? input : read_order(op.Cast<dd::LogicalOrder>(), input);
      case Type::LOGICAL_LIMIT:
        return read_limit(op.Cast<dd::LogicalLimit>(), input);
      default:
        throw Obstacle(op.GetName());
    }
  }

  Named read_constant(Operator& op) {
    op->ResolveOperatorTypes();
    const Bindings names = op->GetColumnBindings();
    auto buffer = std::make_shared<Buffer>();
    buffer->rows = std::make_unique<dd::ColumnDataCollection>(dd::BufferManager::GetBufferManager(context_), op->types);
    buffer->has_null.assign(names.size(), true);
    if (op->type != Type::LOGICAL_EMPTY_RESULT) buffer->pending = std::move(op);
    return {buffered(std::move(buffer)), names};
  }

  Named read_scan(dd::LogicalGet& get) const {
    std::vector<dd::column_t> columns;
    Bindings names;
    for (idx_t i = 0; i < get.GetColumnIds().size(); ++i) {
      if (!wanted_.contains(column_at(get.table_index, i))) continue;
      const dd::column_t column = get.GetColumnIds()[i].GetPrimaryIndex();
      if (dd::IsVirtualColumn(column)) throw Obstacle(spelled(get.GetColumnName(get.GetColumnIds()[i])));
      columns.push_back(column);
      names.push_back(column_at(get.table_index, i));
    }
    return {extend(scan(*get.GetTable(), std::move(columns)), {}), names};
  }

  // A function in FROM that is called for each row. It passes on the columns that DuckDB joins its rows back by.
  Named read_elements(dd::LogicalGet& get) {
    const dd::Identifier& function = get.function.GetName();
    const bool is_series = function == "range" || function == "generate_series";
    if (function != "unnest" && !is_series) throw Obstacle(function + "() on a table's columns");
    Bindings arguments = get.children[0]->GetColumnBindings();
    arguments.resize(get.input_table_types.size());
    Named rows = read(get.children[0]);
    Formulas given;
    for (const dd::ColumnBinding& each : arguments)
      given.push_back(reference(rows.plan->types, place_of(rows.names, each)));
    const Formula list =
        is_series ? call(context_, spelled(function), given)
                  : Formula(dd::BoundCastExpression::AddArrayCastToList(context_, given[0]->Copy()).release());
    Formulas elements;
    for (idx_t i = 0; i < get.GetColumnIds().size(); ++i) {
      const bool is_place = get.ordinality_idx == get.GetColumnIds()[i].GetPrimaryIndex();
      elements.push_back(element_of(
          is_place ? call(context_, "generate_series", {constant(dd::Value::BIGINT(1)), call(context_, "len", {list})})
                   : list));
      rows.names.push_back(column_at(get.table_index, i));
    }
    if (elements.empty()) elements.push_back(element_of(list));
    return {unnest(rows.plan, elements), rows.names};
  }

  Named read_cte(dd::LogicalMaterializedCTE& cte) {
    const Bindings columns = cte.children[0]->GetColumnBindings();
    const auto stand_in = stand_ins_.find(spelled(cte.ctename));
    Named rows = stand_in == stand_ins_.end() ? read(cte.children[0]) : Named(stand_in->second, columns);
    ctes_.emplace(cte.table_index, std::pair(std::move(rows), columns));
    return read(cte.children[1]);
  }

  Named read_cte_use(const dd::LogicalCTERef& use) const {
    const auto& [rows, columns] = ctes_.at(use.cte_index);
    Bindings sources;
    Bindings names;
    for (idx_t i = 0; i < columns.size(); ++i) {
      if (!wanted_.contains(column_at(use.table_index, i))) continue;
      sources.push_back(columns[i]);
      names.push_back(column_at(use.table_index, i));
    }
    return {rows.picked(sources), names};
  }

  Named read_set_operation(dd::LogicalSetOperation& operation) {
    Bindings names = operation.GetColumnBindings();
    std::erase_if(names, [&](const dd::ColumnBinding& name) { return !wanted_.contains(name); });
    Plans inputs;
    for (Operator& child : operation.children) {
      const Bindings all = child->GetColumnBindings();
      Bindings sources;
      for (const dd::ColumnBinding& name : names) sources.push_back(all[name.column_index]);
      inputs.push_back(read(child).picked(sources));
    }
    return {set_operation(context_, operation, inputs), names};
  }

  static Formulas conditions_of(dd::LogicalOperator& op, const Bindings& names) {
    if (op.type == Type::LOGICAL_CROSS_PRODUCT) return {};
    if (op.type == Type::LOGICAL_ANY_JOIN) {
      dd::vector<dd::unique_ptr<dd::Expression>> parts;
      parts.push_back(op.Cast<dd::LogicalAnyJoin>().condition->Copy());
      dd::LogicalFilter::SplitPredicates(parts);
      return formulas(parts, names);
    }
    const auto& comparing = op.Cast<dd::LogicalComparisonJoin>();
    // DuckDB then counts NULLs for each outer row, in a way that no other join does.
    if (comparing.join_type == dd::JoinType::MARK && !comparing.mark_types.empty() &&
        comparing.mark_types.size() + 1 == comparing.conditions.size()) {
      throw Obstacle("NOT IN, ANY or ALL with a correlated subquery");
    }
    Formulas conditions;
    for (const dd::JoinCondition& each : comparing.conditions) {
      if (!each.IsComparison() && comparing.join_type == dd::JoinType::MARK) throw Obstacle("a subquery of this shape");
      conditions.push_back(formula(*dd::JoinCondition::CreateExpression(each.Copy()), names));
    }
    return conditions;
  }

  Named read_join(dd::LogicalOperator& op) {
    const dd::JoinType type =
        op.type == Type::LOGICAL_CROSS_PRODUCT ? dd::JoinType::INNER : op.Cast<dd::LogicalJoin>().join_type;
    Named left = read(op.children[0]);
    Plan domain;
    if (op.type == Type::LOGICAL_DELIM_JOIN) {
      const auto& outer_columns = op.Cast<dd::LogicalComparisonJoin>().duplicate_eliminated_columns;
      Step values = *distinct(left.plan, formulas(outer_columns, left.names));
      values.is_domain = true;
      domain = correlated_.emplace_back(std::make_shared<const Step>(std::move(values)));
    }
    Named right = read(op.children[1]);
    if (domain) correlated_.pop_back();
    if (type == dd::JoinType::RIGHT) std::swap(left, right);

    const Bindings both = concatenated(left.names, right.names);
    const Formulas conditions = conditions_of(op, both);
    const Plans sides{left.plan, right.plan};
    if (domain) {
      const Step joined{.kind = Kind::join, .inputs = sides, .formulas = conditions, .join = type};
      if (const Plan direct = without_domain(joined, domain)) return {direct, both};
    }
    switch (type) {
      case dd::JoinType::INNER:
        return {flat_join(sides, conditions), both};
      case dd::JoinType::RIGHT:
        return {join(dd::JoinType::LEFT, sides, conditions), both};
      case dd::JoinType::OUTER:
        return {full_join(sides, conditions), both};
      case dd::JoinType::MARK:
        left.names.push_back(column_at(op.Cast<dd::LogicalJoin>().mark_index, 0));
        return {join(type, sides, conditions), left.names};
      default:
        return {join(type, sides, conditions), both};
    }
  }

  static Plan flat_join(const Plans& sides, Formulas conditions) {
    Plans inputs;
    std::int64_t offset = 0;
    for (const Plan& side : sides) {
      const bool is_inner = side->kind == Kind::join && side->join == dd::JoinType::INNER;
      inputs = concatenated(inputs, is_inner ? side->inputs : Plans{side});
      for (const Formula& condition : is_inner ? side->formulas : Formulas())
        conditions.push_back(shifted(condition, offset));
      offset += std::ssize(side->types);
    }
    return join(dd::JoinType::INNER, inputs, conditions);
  }

  static Plan full_join(const Plans& sides, const Formulas& conditions) {
    const idx_t left = sides[0]->width();
    const idx_t right = sides[1]->width();
    Formulas swapped;
    for (const Formula& condition : conditions)
      swapped.push_back(renumbered(condition, [&](idx_t i) { return i < left ? i + right : i - left; }));
    Formulas padded;
    for (const dd::LogicalType& type : sides[0]->types) padded.push_back(constant(dd::Value(type)));
    const Plan unmatched = join(dd::JoinType::ANTI, {sides[1], sides[0]}, swapped);
    return unite({join(dd::JoinType::LEFT, sides, conditions),
                  project(unmatched, concatenated(padded, references(unmatched->types, column_range(0, right))))});
  }

  // DuckDB asks whether a subquery has a row by counting its first. Null for any other aggregate.
  [[nodiscard]] Plan count_under_limit(const Plan& input, const Formulas& aggregates) const {
    const Plan first = below_projections(input);
    if (first->kind != Kind::limit || !first->keys.empty() || first->limit != 1 || first->offset != 0 ||
        aggregates.size() != 1 || !aggregates.front()->Equals(*fold(context_, "count_star", {})))
      return nullptr;
    const Plan all = aggregate(first->inputs.front(), {}, aggregates);
    return project(all, {call(context_, "least", {reference(all->types, 0), constant(dd::Value::BIGINT(1))})});
  }

  Named read_aggregate(const dd::LogicalAggregate& op, const Named& input) const {
    Bindings names = dd::LogicalOperator::GenerateColumnBindings(op.group_index, op.groups.size());
    Formulas aggregates = wanted_formulas(op, op.aggregate_index, input, names);
    const Formulas keys = formulas(op.groups, input.names);
    if (const Plan counted =
            keys.empty() && op.grouping_sets.size() <= 1 ? count_under_limit(input.plan, aggregates) : nullptr)
      return {counted, names};
    if (op.grouping_sets.size() <= 1 && op.grouping_functions.empty())
      return {aggregate(input.plan, keys, std::move(aggregates)), names};
    return {over_grouping_sets(context_, op, input.plan, keys, aggregates),
            concatenated(
                names, dd::LogicalOperator::GenerateColumnBindings(op.groupings_index, op.grouping_functions.size()))};
  }

  Named read_distinct(const dd::LogicalDistinct& op, const Named& input) const {
    const Formulas keys = formulas(op.distinct_targets, input.names);
    Bindings names;
    for (const Formula& key : keys) {
      const auto column = referenced_column(key);
      names.push_back(column ? input.names[*column] : dd::ColumnBinding());
    }
    const bool keys_are_all = std::ranges::all_of(input.names, [&](const dd::ColumnBinding& name) {
      return !wanted_.contains(name) || std::ranges::contains(names, name);
    });
    if (keys_are_all) return {distinct(input.plan, keys), names};

    auto number =
        std::shared_ptr<dd::BoundWindowExpression>(built_in<dd::WindowFunctionCatalogEntry>(context_, "row_number")
                                                       .functions.functions.front()
                                                       ->Bind(context_)
                                                       .release());
    number->WindowStartMutable() = dd::WindowBoundary::UNBOUNDED_PRECEDING;
    number->WindowEndMutable() = dd::WindowBoundary::CURRENT_ROW_RANGE;
    for (const Formula& key : keys) number->PartitionsMutable().push_back(key->Copy());
    for (idx_t i = 0; op.order_by && i < op.order_by->orders.size(); ++i) {
      const dd::BoundOrderByNode& order = op.order_by->orders[i];
      number->OrderByMutable().emplace_back(order.type, order.null_order,
                                            formula(*order.expression, input.names)->Copy());
    }
    const Plan numbered = window(input.plan, {number});
    return {
        filter(numbered, {compared(dd::ExpressionType::COMPARE_EQUAL, reference(numbered->types, input.plan->width()),
                                   constant(dd::Value::BIGINT(1)))}),
        input.names};
  }

  // One step for each way of sorting, so that what one window gave a row can break the ties of the next.
  Named read_windows(dd::LogicalOperator& op, Named rows) const {
    Bindings names;
    Formulas left = wanted_formulas(op, op.GetTableIndex().front(), rows, names);
    for (idx_t first = 0; first < left.size(); ++first) {
      if (!left[first]) continue;
      const Formula leader = left[first];
      Formulas alike;
      for (idx_t i = first; i < left.size(); ++i) {
        if (!left[i] ||
            !leader->Cast<dd::BoundWindowExpression>().KeysAreCompatible(left[i]->Cast<dd::BoundWindowExpression>()))
          continue;
        alike.push_back(std::exchange(left[i], nullptr));
        rows.names.push_back(names[i]);
      }
      rows.plan = window(rows.plan, alike);
    }
    return rows;
  }

  static Named read_order(const dd::LogicalOrder& op, const Named& input) {
    Step step{.kind = Kind::order, .inputs = {input.plan}, .types = input.plan->types};
    for (const dd::BoundOrderByNode& order : op.orders) {
      step.keys.push_back(formula(*order.expression, input.names));
      step.directions.emplace_back(order.type, order.null_order);
    }
    return {std::make_shared<const Step>(std::move(step)), input.names};
  }

  static Named read_limit(const dd::LogicalLimit& op, const Named& input) {
    const auto rows = [](const dd::BoundLimitNode& bound) -> std::optional<idx_t> {
      if (bound.Type() == dd::LimitNodeType::UNSET) return std::nullopt;
      if (bound.Type() != dd::LimitNodeType::CONSTANT_VALUE) throw Obstacle("a LIMIT or OFFSET that is not a number");
      // LIMIT ALL is the greatest number. No table has this many rows, and sums of such numbers do not overflow.
      return std::min(bound.GetConstantValue(), idx_t{1} << 52U);
    };
    return {limited(input.plan, rows(op.limit_val), rows(op.offset_val).value_or(0)), input.names};
  }

  dd::ClientContext& context_;
  const std::map<std::string, Plan>& stand_ins_;
  dd::column_binding_set_t wanted_;
  std::map<dd::TableIndex, std::pair<Named, Bindings>> ctes_;
  bool is_limited_ = false;  // A LIMIT above depends on the order of what is being read.
  Plans correlated_;         // The distinct outer values of each subquery that is being read.
};

// So that conditions stay operators of their own.
void keep_filters_out_of_scans(dd::LogicalOperator& op) {
  if (op.type == dd::LogicalOperatorType::LOGICAL_GET) {
    op.Cast<dd::LogicalGet>().function.filter_pushdown = false;
    op.Cast<dd::LogicalGet>().function.pushdown_complex_filter = nullptr;
  }
  for (const auto& child : op.children) keep_filters_out_of_scans(*child);
}

// They come with views that PostgreSQL's clients made, and no state can hold them.
void refuse_postgres_forms(dd::LogicalOperator& op) {
  dd::LogicalOperatorVisitor::EnumerateExpressions(op, [](dd::unique_ptr<dd::Expression>* root) {
    dd::ExpressionIterator::EnumerateExpression(*root, [](dd::Expression& each) {
      const bool is_own_total =
          each.GetExpressionClass() == dd::ExpressionClass::BOUND_AGGREGATE &&
          pg::is_own_aggregate(spelled(each.Cast<dd::BoundAggregateExpression>().Function().GetName()));
      if (is_own_total || pg::holds_own_type(each.GetReturnType()))
        throw Obstacle("a view with one of PostgreSQL's own types");
    });
  });
  for (const auto& child : op.children) refuse_postgres_forms(*child);
}

}  // namespace

ReadQuery read_query(dd::ClientContext& context, dd::unique_ptr<dd::SQLStatement> query,
                     const std::map<std::string, Plan>& stand_ins, const std::function<void(dd::Planner&)>& see_bound) {
  dd::Planner planner(context);
  bind_for_reading(planner, std::move(query));
  if (see_bound) see_bound(planner);
  refuse_postgres_forms(*planner.plan);
  keep_filters_out_of_scans(*planner.plan);

  // These turn WHERE into join conditions, and subqueries into semi and anti joins.
  dd::Optimizer optimizer(*planner.binder, context);
  dd::FilterPushdown pushdown(optimizer);
  const dd::unordered_set<dd::TableIndex> marks_in_use;
  pushdown.CheckMarkToSemi(*planner.plan, marks_in_use);
  auto root = dd::Deliminator(context).Optimize(pushdown.Rewrite(std::move(planner.plan)));

  return {.plan = PlanReader(context, stand_ins, *root).read_result(root), .names = spelled(planner.names)};
}

}  // namespace lochan::engine::refresh
