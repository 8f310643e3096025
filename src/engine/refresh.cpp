#include "engine/refresh.h"

#include <algorithm>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/planner/expression/bound_aggregate_expression.hpp>
#include <format>

#include "base/text.h"
#include "engine/duck/state.h"
#include "engine/lineage/traced_plan.h"
#include "engine/refresh/accumulators.h"
#include "engine/refresh/budget.h"
#include "engine/refresh/cost.h"
#include "engine/refresh/experience.h"
#include "engine/refresh/keeper.h"
#include "engine/refresh/narrowing.h"
#include "engine/refresh/plan_reader.h"
#include "engine/refresh/table_edit.h"
#include "engine/scan/lake_catalog.h"
#include "engine/sql/parse_tree.h"
#include "engine/sql/variation.h"

namespace lochan::engine {
namespace {

constexpr const char* overspent = "applying the changes proved to cost more than that";

bool sums_floats(const refresh::Formula& formula) {
  if (formula->GetExpressionClass() != dd::ExpressionClass::BOUND_AGGREGATE) return false;
  const auto& call = formula->Cast<dd::BoundAggregateExpression>();
  const dd::Identifier& name = call.Function().GetName();
  return (name == "sum" || name == "avg" || name == "mean") && call.GetChildren().front()->GetReturnType().IsFloating();
}

bool has_interval(const dd::LogicalType& type) { return dd::TypeVisitor::Contains(type, dd::LogicalTypeId::INTERVAL); }

// Raise it for the plans whose totals come to mean something else. Their tables are then rebuilt once.
int state_format(const refresh::Upkeep& upkeep) {
  const bool is_second = std::ranges::any_of(upkeep.totals, [](const auto& each) {
    return std::ranges::any_of(each.first->formulas, sums_floats) ||
           std::ranges::any_of(each.first->types, has_interval);
  });
  return is_second ? 2 : 1;
}

StepTotals totals_in(const RefreshState& state) { return state.totals.value_or(StepTotals()); }

// While it exists, queries are bound with that time.
class FixedTime {
 public:
  FixedTime(SessionState& session, Time time) : session_(session) { session.fixed_time = time; }
  FixedTime(const FixedTime&) = delete;
  FixedTime& operator=(const FixedTime&) = delete;
  ~FixedTime() { session_.fixed_time.reset(); }

 private:
  SessionState& session_;
};

}  // namespace

class Refresh::Work {
 public:
  using Plan = refresh::Plan;

  Work(SessionState& session, std::string sql, Subject subject, Time time)
      : bench_(session),
        sql_(std::move(sql)),
        is_result_(subject == Subject::result),
        time_(time),
        experience_(session) {
    try {
      refresh::Types types;
      const Plan plan = read_at(time_, [&](dd::Planner& planner) {
        types = planner.types;
        if (!is_result_) traced = lineage::trace_plan(session, planner);
      });
      // DISTINCT ON is read as a window, and loses its ORDER BY.
      if (is_result_ && (plan->types != types || refresh::has_step(plan, refresh::Kind::window)))
        throw refresh::Obstacle("a result that its totals would not give exactly");
      upkeep_ = refresh::plan_upkeep(bench_, plan, is_result_);
    } catch (const refresh::Obstacle& found) {
      obstacle = found.what();
    }
    reads_clock_ = obstacle.empty() && session.variation.is_only_time && follows_time();
    if (!reads_clock_ && !session.variation.construct.empty()) obstacle = session.variation.construct;
  }

  std::unique_ptr<Rows> rebuild(const std::string& location, const RefreshState& earlier) {
    forget();
    if (obstacle.empty()) {
      const bool is_known = fits(earlier);
      experience_.begin(input_rows(), has_tried_ ? experience_.costs() : is_known ? earlier.costs : std::nullopt);
      try {
        if (const Plan plan = with_new_totals(location, is_known ? totals_in(earlier) : StepTotals()))
          return bench_.run(plan, names_);
      } catch (const refresh::GivingUp& reason) {
        forget();
        state = RefreshState{.refusal = reason.what()};
      }
    }
    is_as_written_ = true;
    return start_as_written();
  }

  CaughtUp catch_up(const iceberg::TableMetadata& table, const RefreshState& earlier, const SnapshotsRead& read,
                    bool weighs_cost) {
    if (!earlier.refusal.empty()) throw refresh::GivingUp(earlier.refusal);
    if (!fits(earlier)) throw refresh::GivingUp("the last build kept nothing that this version can go on from");
    experience_.begin(input_rows(), weighs_cost ? earlier.costs : std::nullopt);
    has_tried_ = true;
    refresh::FormerFilters former = filters_at(earlier.time);
    is_weighed_ = earlier.totals.has_value();
    if (!earlier.totals) {
      experience_.regain_hope_for(rough_changes_since(read));
      throw refresh::GivingUp("applying changes has lately cost more than that, so nothing was kept to go on from");
    }
    const refresh::ChangesByTable tables = changes_since(read, weighs_cost);

    refresh::Keeper& keeper = start(table.location);
    keeper.open(*earlier.totals);
    const std::int64_t rows = is_result_ ? 0 : table.current_snapshot()->count("total-records").value_or(0);
    const bool keeps_order =
        upkeep_.order && (upkeep_.order->kind == refresh::Kind::limit || rows <= refresh::few_rows);
    if (!keeps_order) keeper.drop(upkeep_.order);
    const auto cover = keeps_order || !upkeep_.rewrites_for.empty()
                           ? refresh::cover_of(upkeep_.plan, keeper.kept_plans())
                           : std::nullopt;

    std::int64_t largest = 0;
    for (const auto& [entry, changes] : tables) largest = std::max(largest, changes.stored_rows);
    const idx_t touched_max = weighs_cost ? std::max<idx_t>(100'000, largest / 4) : std::numeric_limits<idx_t>::max();
    const bool has_moved = !former.empty();
    refresh::Differ differ(bench_, tables, keeper.steps(), touched_max, std::move(former));
    if (weighs_cost) weigh(refresh::cost_share(upkeep_.plan, differ, tables, keeper.steps(), rows, cover.has_value()));

    is_catching_up_ = session().keeps_mappings = true;
    CaughtUp outcome{.replaces_rows = cover.has_value(), .input_changes = changed_rows_};
    if (cover) {
      const Plan plan = differ.now(upkeep_.plan);
      const bool has_changed =
          std::ranges::any_of(*cover, [&](const Plan& step) { return static_cast<bool>(differ.delta(step)); });
      save_state();
      if (has_changed || has_moved) outcome.rows = bench_.run(plan, names_);
    } else {
      refresh::TableEdit edit(bench_, table, names_, upkeep_.plan->types);
      const refresh::Delta changes = result_changes(differ, edit, touched_max);
      // Totals that no change of the result depended on must follow their inputs too.
      for (const auto& [step, kept] : keeper.steps()) differ.delta(step);
      save_state();
      outcome.rows = edit.rows_for(changes);
    }
    return outcome;
  }

  // Returns whether it had run out.
  bool end_budget() { return budget_ && budget_->end(); }

  void give_up() {
    end_budget();
    session().end_query();
    if (is_catching_up_) {
      experience_.end_refresh(experience_.spent(), changed_rows_, false);
    } else if (is_weighed_) {
      experience_.note_loss(changed_rows_);
    }
    forget();
  }

  void note_cost() {
    if (!state || !state->refusal.empty()) return;
    if (is_catching_up_) {
      const MeasuredCost cost = experience_.spent();
      if (experience_.doubts(cost)) experience_.try_as_written(cost, [this] { return start_as_written(); });
      experience_.end_refresh(cost, changed_rows_, true);
    } else {
      experience_.end_rebuild(is_as_written_);
    }
    state->costs = experience_.costs();
  }

  [[nodiscard]] std::vector<std::string> steps() const {
    if (!obstacle.empty()) return {};
    std::vector<std::string> lines = refresh::describe(
        upkeep_, keeper_ ? keeper_->kept_plans() : upkeep_.totals | std::views::keys | std::ranges::to<std::set>());
    if (reads_clock_) lines.insert(lines.begin(), "the time: rows that enter or leave a filter count as changes");
    return lines;
  }

  [[nodiscard]] bool has_cheap_totals() const {
    return upkeep_.totals.size() == 1 && !refresh::has_step(upkeep_.plan, refresh::Kind::join) &&
           refresh::all_merge(*upkeep_.totals.front().first) && state_format(upkeep_) == 1;
  }

  std::vector<std::string> take_written() { return keeper_ ? keeper_->take_written() : std::vector<std::string>(); }
  [[nodiscard]] SessionState& session() const { return bench_.session; }

  TracedQuery traced;
  std::string obstacle;
  std::optional<RefreshState> state;
  bool has_own_plan = false;

 private:
  std::unique_ptr<Chunks> start_as_written() {
    const FixedTime fixed(bench_.session, time_);
    return start_query(bench_.session, parse_query(sql_));
  }

  Plan read_at(Time time, const std::function<void(dd::Planner&)>& see_bound = {}) {
    const FixedTime fixed(bench_.session, time);
    refresh::ReadQuery query;
    session().in_transaction(
        [&] { query = refresh::read_query(session().context(), parse_watched_query(session(), sql_), {}, see_bound); });
    names_ = std::move(query.names);
    return query.plan;
  }

  std::optional<refresh::FormerFilters> compared_with(Time other) {
    try {
      return refresh::former_filters(bench_, upkeep_.plan, refresh::plan_upkeep(bench_, read_at(other)).plan);
    } catch (const refresh::Obstacle&) {
      return std::nullopt;
    }
  }

  // Whether the time only decides which rows pass filters. No plan shows what it does to a policy.
  bool follows_time() {
    using namespace std::chrono_literals;
    const auto has_policy = [](const Relation* table) { return !table->policy.rules.empty(); };
    return !is_result_ && std::ranges::none_of(session().namespaces->relations(), has_policy) &&
           compared_with(time_ + 25h + 61s + 1us);
  }

  refresh::FormerFilters filters_at(std::optional<std::int64_t> microseconds) {
    if (!microseconds) return {};
    auto filters = compared_with(Time(std::chrono::microseconds(*microseconds)));
    if (!filters) throw refresh::GivingUp("the time has changed more of its query than its filters");
    return std::move(*filters);
  }

  [[nodiscard]] bool fits(const RefreshState& earlier) const {
    return earlier.format == state_format(upkeep_) && earlier.time.has_value() == reads_clock_ &&
           earlier.plan == refresh::fingerprint(upkeep_, reads_clock_);
  }

  [[nodiscard]] std::int64_t input_rows() const {
    std::int64_t rows = 0;
    for (const Plan& step : refresh::steps_of(upkeep_.plan))
      rows += step->kind == refresh::Kind::scan && !is_result_ ? refresh::stored_rows(bench_, *step) : 0;
    return rows;
  }

  void forget() {
    state.reset();
    budget_.reset();
    keeper_.reset();
    is_catching_up_ = false;
  }

  refresh::Keeper& start(const std::string& location) {
    return keeper_.emplace(bench_, upkeep_, location,
                           is_result_ ? storage::Durability::scratch : storage::Durability::durable);
  }

  void save_state() {
    if (end_budget()) throw refresh::GivingUp(overspent);
    state = RefreshState{.format = state_format(upkeep_), .plan = refresh::fingerprint(upkeep_, reads_clock_)};
    if (keeper_) state->totals = keeper_->save();
    if (reads_clock_) state->time = time_.time_since_epoch().count();
  }

  // Null if the query is to run as it was written.
  Plan with_new_totals(const std::string& location, const StepTotals& earlier) {
    has_own_plan = upkeep_.breaks_ties || !upkeep_.totals.empty();
    const Plan plan = experience_.has_hope() || !has_own_plan ? start(location).rebuild(earlier) : nullptr;
    if (!is_result_ || (keeper_ && keeper_->is_small())) save_state();
    return plan;
  }

  void weigh(double estimate) {
    if (!experience_.expects_gain(estimate, changed_rows_)) {
      throw refresh::GivingUp(
          std::format("that was expected to cost less than to apply {}", counted(changed_rows_, "changed row")));
    }
    if (experience_.knows_rebuild()) budget_.emplace(session(), [this] { return experience_.has_overspent(); });
  }

  std::int64_t rough_changes_since(const SnapshotsRead& read) {
    std::set<const dd::TableCatalogEntry*> seen;
    std::int64_t changed = 0;
    for (const Plan& step : refresh::steps_of(upkeep_.plan)) {
      if (step->kind != refresh::Kind::scan || !seen.insert(step->table).second) continue;
      const Relation& table = bench_.session.namespaces->relation_of(*step->table);
      changed += refresh::rough_change_count(bench_, table, read.at(table.name.key()));
    }
    return changed;
  }

  refresh::ChangesByTable changes_since(const SnapshotsRead& read, bool weighs_cost) {
    refresh::ChangesByTable tables;
    // If it gives up here, a large part has changed.
    changed_rows_ = input_rows();
    std::int64_t changed = 0;
    for (const Plan& step : refresh::steps_of(upkeep_.plan)) {
      if (step->kind != refresh::Kind::scan || tables.contains(step->table)) continue;
      const Relation& table = bench_.session.namespaces->relation_of(*step->table);
      const refresh::TableChanges& changes =
          tables.try_emplace(step->table, bench_, table, read.at(table.name.key()), weighs_cost).first->second;
      changed += changes.added_rows + changes.removed_rows;
    }
    changed_rows_ = changed;
    return tables;
  }

  refresh::Delta result_changes(refresh::Differ& differ, refresh::TableEdit& edit, idx_t touched_max) const {
    if (!upkeep_.anchor || (keeper_ && keeper_->steps().contains(upkeep_.anchor))) return differ.delta(upkeep_.plan);
    const Plan touched = differ.touched_keys(upkeep_.anchor);
    if (!touched) return {};
    const Plan old = edit.stored_near(upkeep_.anchor_columns, touched, touched_max);
    const auto keys = refresh::references(upkeep_.plan->types, upkeep_.anchor_columns);
    return refresh::combined(
        {refresh::added(refresh::near(differ.now(upkeep_.plan), keys, touched)), refresh::removed(old)});
  }

  refresh::Workbench bench_;
  std::string sql_;
  bool is_result_;
  Time time_;
  bool reads_clock_ = false;
  dd::vector<std::string> names_;
  refresh::Upkeep upkeep_;
  std::optional<refresh::Keeper> keeper_;
  refresh::Experience experience_;
  std::optional<refresh::Budget> budget_;
  std::int64_t changed_rows_ = 0;
  bool has_tried_ = false;   // To catch up, so that `experience_` knows more than the last build's state.
  bool is_weighed_ = false;  // So that giving up is a matter of cost.
  bool is_catching_up_ = false;
  bool is_as_written_ = false;  // Of a rebuild.
};

Refresh::Refresh(Session& session, std::string sql, Subject subject, Time time)
    : work_(session.state().guard(
          [&] { return std::make_unique<Work>(session.state(), std::move(sql), subject, time); })) {}

Refresh::~Refresh() = default;

const std::string& Refresh::obstacle() const { return work_->obstacle; }

bool Refresh::has_cheap_totals() const { return work_->has_cheap_totals(); }

TracedQuery Refresh::take_trace() { return std::move(work_->traced); }

std::vector<std::string> Refresh::steps() const { return work_->steps(); }

std::unique_ptr<Rows> Refresh::rebuild(const std::string& table_location, const RefreshState& earlier) {
  return work_->session().guard([&] { return work_->rebuild(table_location, earlier); });
}

CaughtUp Refresh::catch_up(const iceberg::TableMetadata& table, const RefreshState& earlier, const SnapshotsRead& read,
                           bool weighs_cost) {
  return work_->session().guard([&] {
    try {
      return work_->catch_up(table, earlier, read, weighs_cost);
    } catch (const refresh::GivingUp& reason) {
      work_->give_up();
      return CaughtUp{.refusal = reason.what()};
    } catch (...) {
      if (!work_->end_budget() || work_->session().parked_failure) throw;
      work_->give_up();
      return CaughtUp{.refusal = overspent};
    }
  });
}

void Refresh::note_cost() {
  work_->session().guard([&] { work_->note_cost(); });
}

bool Refresh::has_own_plan() const { return work_->has_own_plan; }

const std::optional<RefreshState>& Refresh::state() const { return work_->state; }

std::vector<std::string> Refresh::state_files() const { return files_of(work_->state.value_or(RefreshState())); }

std::vector<std::string> files_of(const RefreshState& state) {
  std::vector<std::string> names;
  for (const auto& totals : totals_in(state)) {
    if (!totals) continue;
    for (const StateFiles& files : {totals->base, totals->recent.value_or(StateFiles())})
      std::ranges::transform(files, std::back_inserter(names), &StateFile::name);
  }
  return names;
}

std::vector<std::string> Refresh::take_written_files() { return work_->take_written(); }

}  // namespace lochan::engine
