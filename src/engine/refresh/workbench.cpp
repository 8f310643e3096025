#include "engine/refresh/workbench.h"

#include <duckdb/common/type_visitor.hpp>
#include <duckdb/parser/expression/list.hpp>
#include <duckdb/parser/query_node/select_node.hpp>
#include <duckdb/parser/statement/logical_plan_statement.hpp>
#include <duckdb/parser/tableref/emptytableref.hpp>
#include <duckdb/planner/expression/list.hpp>
#include <format>

#include "base/text.h"
#include "engine/duck/state.h"
#include "engine/refresh/functions.h"
#include "engine/refresh/key_lookups.h"
#include "engine/refresh/plan_reader.h"
#include "engine/refresh/plan_writer.h"
#include "engine/scan/lake_catalog.h"
#include "engine/sql/parse_tree.h"

namespace lochan::engine::refresh {
namespace {

constexpr std::int64_t little_rows_max = 250'000;

class FewerOptimizers {
 public:
  FewerOptimizers(dd::ClientContext& context, bool reads_little)
      : disabled_(dd::DBConfig::GetConfig(context).options.disabled_optimizers), earlier_(disabled_) {
    using enum dd::OptimizerType;
    // These copy parts of a plan through its serialised form, which would copy buffers and lose our own functions.
    disabled_.insert({WINDOW_SELF_JOIN, COMMON_SUBPLAN, TOP_N_WINDOW_ELIMINATION, JOIN_ELIMINATION});
    // A join's filter for a scan has a bit for each value in the range of its keys, up to 8 MB for each thread.
    if (reads_little) disabled_.insert(JOIN_FILTER_PUSHDOWN);
  }
  FewerOptimizers(const FewerOptimizers&) = delete;
  FewerOptimizers& operator=(const FewerOptimizers&) = delete;
  ~FewerOptimizers() { disabled_.swap(earlier_); }

 private:
  std::set<dd::OptimizerType>& disabled_;
  std::set<dd::OptimizerType> earlier_;
};

class PlanRows final : public Chunks {
 public:
  PlanRows(Plan plan, std::unique_ptr<Chunks> rows, dd::vector<std::string> columns)
      : plan_(std::move(plan)), rows_(std::move(rows)) {
    names = std::move(columns);
    types = plan_->types;
  }
  dd::unique_ptr<dd::DataChunk> next() override { return rows_->next(); }

 private:
  Plan plan_;  // Owns the buffers that the query reads.
  std::unique_ptr<Chunks> rows_;
};

// One row of NULLs. It has no collations, as our SQL must tell apart whatever is stored differently.
dd::unique_ptr<dd::CommonTableExpressionInfo> stand_in(const Types& types) {
  auto row = dd::make_uniq<dd::SelectNode>();
  row->from_table = dd::make_uniq<dd::EmptyTableRef>();
  for (const dd::LogicalType& type : types) {
    const dd::LogicalType plain = dd::TypeVisitor::VisitReplace(type, [](const dd::LogicalType& part) {
      return dd::StringType::GetCollation(part).empty() ? part : dd::LogicalType::VARCHAR;
    });
    row->select_list.push_back(
        dd::make_uniq<dd::CastExpression>(plain, dd::ConstantExpression::FromValue(dd::Value())));
  }
  auto cte = dd::make_uniq<dd::CommonTableExpressionInfo>();
  cte->aliases = dd::StringsToIdentifiers(column_names(types.size()));
  cte->query_node = std::move(row);
  return cte;
}

void fill(Buffer& buffer, Chunks& rows, idx_t rows_max) {
  buffer.has_null.assign(rows.types.size(), false);
  dd::ColumnDataAppendState appending;
  buffer.rows->InitializeAppend(appending);
  while (const auto chunk = rows.next()) {
    for (idx_t i = 0; i < chunk->ColumnCount(); ++i)
      buffer.has_null[i] = buffer.has_null[i] || dd::VectorOperations::HasNull(chunk->data[i]);
    buffer.rows->Append(appending, *chunk);
    if (buffer.rows->Count() > rows_max) throw GivingUp("the changes touch too many of the rows");
  }
}

}  // namespace

dd::vector<std::string> column_names(idx_t count) {
  dd::vector<std::string> names;
  for (idx_t i = 0; i < count; ++i) names.push_back(std::format("c{}", i));
  return names;
}

std::string column_list(idx_t from, idx_t to, std::string_view table) {
  std::vector<std::string> names;
  for (idx_t i = from; i < to; ++i) names.push_back(std::format("{}{}c{}", table, table.empty() ? "" : ".", i));
  return lochan::join(names, ", ");
}

Plan Workbench::sql(const std::string& text, const Plans& inputs) const {
  auto query = parse_one(text);
  std::map<std::string, Plan> stand_ins;
  for (const Plan& input : inputs) {
    const std::string name = std::format("i{}", stand_ins.size());
    query->Cast<dd::SelectStatement>().node->cte_map.map[dd::Identifier(name)] = stand_in(input->types);
    stand_ins[name] = input;
  }
  Plan plan;
  session.in_transaction([&] { plan = read_query(session.context(), std::move(query), stand_ins).plan; });
  return plan;
}

Formula Workbench::call(const std::string& function, const Formulas& arguments) const {
  Formula bound;
  session.in_transaction([&] { bound = refresh::call(session.context(), function, arguments); });
  return bound;
}

Formula Workbench::fold(const std::string& function, const Formulas& arguments, const dd::Expression* condition) const {
  Formula bound;
  session.in_transaction([&] { bound = refresh::fold(session.context(), function, arguments, condition); });
  return bound;
}

Formula Workbench::cast(const Formula& value, const dd::LogicalType& type) const {
  if (value->GetReturnType() == type) return value;
  return Formula(dd::BoundCastExpression::AddCastToType(session.context(), value->Copy(), type).release());
}

Plan Workbench::cast(const Plan& rows, const Types& types) const {
  Formulas columns = references(rows->types, column_range(0, rows->width()));
  for (idx_t i = 0; i < types.size(); ++i) columns[i] = cast(columns[i], types[i]);
  return project(rows, std::move(columns));
}

dd::TableCatalogEntry& Workbench::provide(Relation table) const {
  return session.namespaces->add_unnamed(std::move(table));
}

std::unique_ptr<Chunks> Workbench::start(dd::unique_ptr<dd::SQLStatement> statement, bool reads_little) const {
  const FewerOptimizers scope(session.context(), reads_little);
  return start_query(session, std::move(statement));
}

void Workbench::compute_pending(const Plan& plan) const {
  for (const Plan& step : steps_of(plan)) {
    if (step->kind != Kind::buffer || !step->buffer->pending) continue;
    const auto rows = start(dd::make_uniq<dd::LogicalPlanStatement>(std::move(step->buffer->pending)), false);
    fill(*step->buffer, *rows, std::numeric_limits<idx_t>::max());
  }
}

std::unique_ptr<Chunks> Workbench::run(const Plan& plan, dd::vector<std::string> names) const {
  compute_pending(plan);
  const Plan quicker = with_key_lookups(*this, plan);
  dd::unique_ptr<dd::SQLStatement> statement;
  session.in_transaction([&] { statement = statement_of(session.context(), quicker); });
  const bool reads_little = rows_read_by(*this, quicker) <= little_rows_max;
  return std::make_unique<PlanRows>(quicker, start(std::move(statement), reads_little), std::move(names));
}

Plan Workbench::keep(const Plan& plan, idx_t rows_max) const {
  if (plan->kind == Kind::buffer) {
    compute_pending(plan);
    return plan;
  }
  return keep(*run(plan, {}), rows_max);
}

Plan Workbench::keep(Chunks& rows, idx_t rows_max) const {
  auto buffer = std::make_shared<Buffer>();
  buffer->rows =
      std::make_unique<dd::ColumnDataCollection>(dd::BufferManager::GetBufferManager(session.context()), rows.types);
  fill(*buffer, rows, rows_max);
  return buffered(std::move(buffer));
}

dd::Value Workbench::value(const Plan& one_row) const { return keep(one_row)->buffer->rows->GetRows().GetValue(0, 0); }

std::int64_t Workbench::number(const std::string& text, const Plans& inputs) const {
  const dd::Value value = this->value(sql(text, inputs));
  return value.IsNull() ? 0 : value.GetValue<std::int64_t>();
}

}  // namespace lochan::engine::refresh
