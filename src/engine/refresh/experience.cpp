#include "engine/refresh/experience.h"

#include <algorithm>
#include <ctime>

#include "engine/hot/tier.h"
#include "engine/refresh/budget.h"

namespace lochan::engine::refresh {
namespace {

constexpr std::int64_t measured_rows_min = 500'000;
// A rebuild also leaves the table compact.
constexpr double cost_share_max = 0.9;
// A change this small is tried once whatever the estimate says, which knows nothing of the files that keys rule out.
constexpr double tried_share_max = 0.005;
constexpr std::size_t refreshes_max = 4;
constexpr int losses_max = 2;
// What a query takes on Parquet, over what it takes once its columns are in the hot tier.
constexpr std::int64_t cold_factor = 3;
// Totals seldom make a rebuild cost more than three times what the query does.
constexpr double doubted_share_min = 0.3;
// A trial writes nothing, so it says little of a query with a larger result.
constexpr idx_t trial_rows_max = 10'000;

}  // namespace

std::chrono::microseconds Experience::processor_time() const {
  std::chrono::nanoseconds used = std::chrono::duration<std::clock_t, std::ratio<1, CLOCKS_PER_SEC>>(std::clock());
  if (session_.engine.tier) used -= session_.engine.tier->filler.processor_time();
  return std::chrono::duration_cast<std::chrono::microseconds>(used);
}

void Experience::begin(std::int64_t input_rows, std::optional<PastCosts> past) {
  input_rows_ = input_rows;
  began_ = processor_time();
  const std::scoped_lock lock(session_.wishes_mutex);
  earlier_wishes_ = session_.wishes.size();
  costs_.reset();
  if (input_rows < measured_rows_min) return;
  PastCosts& costs = costs_.emplace(std::move(past).value_or(PastCosts()));
  const auto is_outdated = [&](const MeasuredCost& each) {
    return input_rows > 2 * each.input_rows || each.input_rows > 2 * input_rows;
  };
  std::erase_if(costs.refreshes, is_outdated);
  if (costs.as_written && is_outdated(*costs.as_written)) costs.as_written.reset();
}

MeasuredCost Experience::spent() const {
  const std::scoped_lock lock(session_.wishes_mutex);
  std::int64_t cold_rows = 0;
  for (const hot::Wish& wish : session_.wishes | std::views::drop(earlier_wishes_))
    cold_rows += wish.file->record_count;
  return {.microseconds = (processor_time() - began_).count() / (cold_rows > input_rows_ / 4 ? cold_factor : 1),
          .input_rows = input_rows_,
          .estimate = estimate_};
}

double Experience::share_of_rebuild(const MeasuredCost& cost) const {
  if (!costs_ || !costs_->rebuild) return cost.estimate;
  const auto per_row = [](const MeasuredCost& each) {
    return static_cast<double>(each.microseconds + 1) / static_cast<double>(each.input_rows);
  };
  return per_row(cost) / std::min(per_row(*costs_->rebuild), per_row(costs_->as_written.value_or(*costs_->rebuild)));
}

double Experience::share_of_inputs(std::int64_t rows) const {
  return static_cast<double>(rows) / static_cast<double>(std::max<std::int64_t>(input_rows_, 1));
}

bool Experience::expects_gain(double estimate, std::int64_t changed_rows) {
  estimate_ = estimate;
  if (!costs_) return estimate <= cost_share_max;
  if (costs_->refreshes.empty()) return estimate <= cost_share_max || share_of_inputs(changed_rows) <= tried_share_max;
  const MeasuredCost& nearest = *std::ranges::min_element(
      costs_->refreshes, {}, [&](const MeasuredCost& each) { return std::abs(each.estimate - estimate); });
  const double real = share_of_rebuild(nearest);
  // Part of a cost is the same for any change, so it falls no faster than the estimate, and may rise as fast.
  const double ratio = estimate / std::max(nearest.estimate, 1e-6);
  return (ratio < 1 ? real * ratio : real + (estimate - nearest.estimate)) <= cost_share_max;
}

bool Experience::has_overspent() const { return knows_rebuild() && share_of_rebuild(spent()) > 1; }

void Experience::note_loss(std::int64_t changed_rows) {
  if (!costs_) return;
  const double share = share_of_inputs(changed_rows);
  costs_->least_lost_share = costs_->losses == 0 ? share : std::min(share, costs_->least_lost_share);
  costs_->losses = std::min(costs_->losses + 1, losses_max);
}

bool Experience::has_hope() const { return !costs_ || costs_->losses < losses_max; }

void Experience::regain_hope_for(std::int64_t changed_rows) {
  if (costs_ && share_of_inputs(changed_rows) < costs_->least_lost_share / 4) costs_->losses = 0;
}

bool Experience::doubts(const MeasuredCost& refresh) const {
  if (!costs_ || !costs_->rebuild || costs_->as_written || refresh.microseconds < 2 * costs_->outlasted) return false;
  return share_of_rebuild(refresh) > doubted_share_min && share_of_rebuild(refresh) <= cost_share_max;
}

void Experience::try_as_written(const MeasuredCost& refresh, const std::function<std::unique_ptr<Chunks>()>& start) {
  if (!costs_) return;
  costs_->outlasted = refresh.microseconds;
  const std::chrono::microseconds began = processor_time();
  const auto used = [&] { return (processor_time() - began).count(); };
  try {
    const auto rows = start();
    const Budget budget(session_, [&] { return used() > refresh.microseconds; });
    for (idx_t count = 0; count <= trial_rows_max;) {
      const auto chunk = rows->next();
      if (!chunk) {
        costs_->as_written = {.microseconds = used(), .input_rows = input_rows_};
        break;
      }
      count += chunk->size();
    }
  } catch (const dd::Exception&) {  // NOLINT(bugprone-empty-catch)
    // It was stopped, or needs more memory than the refresh did. The table's rows do not depend on it.
  }
  session_.end_query();
}

void Experience::end_refresh(MeasuredCost cost, std::int64_t changed_rows, bool is_finished) {
  if (!costs_) return;
  // What was given up would have cost more than a rebuild.
  if (!is_finished && costs_->rebuild) cost.microseconds += costs_->rebuild->microseconds;
  std::erase_if(costs_->refreshes, [&](const MeasuredCost& each) {
    return std::abs(each.estimate - cost.estimate) <= cost.estimate / 20;
  });
  if (costs_->refreshes.size() == refreshes_max) costs_->refreshes.erase(costs_->refreshes.begin());
  costs_->refreshes.push_back(cost);
  if (share_of_rebuild(cost) > cost_share_max) {
    note_loss(changed_rows);
  } else {
    costs_->losses = 0;
  }
}

void Experience::end_rebuild(bool is_as_written) {
  estimate_ = 1;
  if (!costs_) return;
  costs_->rebuild = spent();
  if (is_as_written) costs_->as_written = costs_->rebuild;
}

}  // namespace lochan::engine::refresh
