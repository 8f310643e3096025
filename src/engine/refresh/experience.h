// Chooses between applying changes and rebuilding by what each really cost the same query before.
#pragma once

#include <chrono>

#include "engine/duck/chunks.h"
#include "engine/duck/state.h"
#include "engine/refresh_state.h"

namespace lochan::engine::refresh {

class Experience {
 public:
  explicit Experience(SessionState& session) : session_(session) {}

  // Starts to measure. `past` is what `costs` gave at the last build.
  void begin(std::int64_t input_rows, std::optional<PastCosts> past);

  // `estimate` is the share of a rebuild that the changes should cost by their size alone.
  [[nodiscard]] bool expects_gain(double estimate, std::int64_t changed_rows);
  [[nodiscard]] bool knows_rebuild() const { return costs_ && costs_->rebuild; }
  // Whether what was spent since `begin` has passed what a rebuild costs.
  [[nodiscard]] bool has_overspent() const;
  void note_loss(std::int64_t changed_rows);
  // Whether the changes of late were such that keeping totals for the next is likely to pay.
  [[nodiscard]] bool has_hope() const;
  void regain_hope_for(std::int64_t changed_rows);

  [[nodiscard]] MeasuredCost spent() const;
  // Whether a refresh gained so little on a rebuild with totals that the query alone might have beaten it.
  [[nodiscard]] bool doubts(const MeasuredCost& refresh) const;
  // Runs the query, but for no longer than the refresh took.
  void try_as_written(const MeasuredCost& refresh, const std::function<std::unique_ptr<Chunks>()>& start);

  void end_refresh(MeasuredCost cost, std::int64_t changed_rows, bool is_finished);
  void end_rebuild(bool is_as_written);
  [[nodiscard]] const std::optional<PastCosts>& costs() const { return costs_; }

 private:
  [[nodiscard]] std::chrono::microseconds processor_time() const;
  [[nodiscard]] double share_of_rebuild(const MeasuredCost& cost) const;
  [[nodiscard]] double share_of_inputs(std::int64_t rows) const;

  SessionState& session_;
  std::optional<PastCosts> costs_;  // None for inputs so small that a measurement would be mostly noise.
  std::int64_t input_rows_ = 0;
  std::chrono::microseconds began_{};
  std::size_t earlier_wishes_ = 0;
  double estimate_ = 1;
};

}  // namespace lochan::engine::refresh
