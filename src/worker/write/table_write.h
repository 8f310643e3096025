#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/data_files.h"
#include "iceberg/snapshot_writer.h"
#include "model/query_outcomes.h"
#include "protocol/work/change.h"
#include "worker/queries/inputs.h"
#include "worker/write/making.h"
#include "worker/write/target.h"

namespace lochan::worker {

// What a write was computed from, and so what may happen to the table before it commits.
enum class Basis : std::uint8_t {
  none,
  rows,      // Blind appends may come between: the result is that of this write going first.
  snapshot,  // Nothing may.
};

// Rows written for a table but not yet part of it. The files are removed with this object, unless a commit may have
// taken them, they were handed over, or an invariant has been broken meanwhile.
class TableWrite {
 public:
  TableWrite(Job& job, Target target, iceberg::WriteKind kind);
  TableWrite(const TableWrite&) = delete;
  TableWrite& operator=(const TableWrite&) = delete;
  ~TableWrite();

  [[nodiscard]] const Target& target() const { return target_; }

  // The schema follows the rows as far as `evolution` lets it; with `exact`, values are cast to the table's types.
  // `evolve_hint` tells the user how to allow more.
  void write(engine::Rows& rows, iceberg::Evolution evolution, std::string_view evolve_hint);
  // Only sets the schema as `write` does. Columns named in `chosen_types` count as having those types.
  void follow_rows(engine::Rows& rows, iceberg::Evolution evolution, std::string_view evolve_hint,
                   const std::vector<iceberg::Field>& chosen_types);
  // With a watermark column, only the rows above the table's highest value.
  void write_query(std::string_view sql, const std::string& watermark, bool evolves, std::string_view evolve_hint);

  // Merges the query's rows by key, or keeps their history.
  void write_by_key(std::string_view sql, const engine::KeyedWrite& write, bool evolves, std::string_view evolve_hint);
  void write_changes(engine::Rows& changes);
  // These three take the schema as it has been set.
  void write_rows(engine::Rows& rows);
  void apply_by_key(std::string_view sql, const engine::KeyedWrite& write);
  void adopt(std::vector<iceberg::DataFile> files);  // Written for `reshaped`, and from now on this object's.

  // Rows and changes may follow each other, and then apply to the table as this shows it.
  [[nodiscard]] engine::Relation draft() const;
  void begin_again();  // As a replacement with no rows. A draft from before stays readable.

  // Call these before any rows are written.
  void set_layout(iceberg::LayoutRequest layout) { change_.layout = std::move(layout); }
  void set_schema(iceberg::EvolvedSchema schema);
  void set_property(const std::string& key, std::string value) { properties_[key] = std::move(value); }
  void set_kind(iceberg::WriteKind kind);  // `compact` if the rows stay, and only the summary is new.
  void own_too(std::vector<std::string> files) { other_files_ = std::move(files); }  // Which the summary names.
  void refuse_lost_columns() { keeps_columns_ = true; }
  void keep_exact_types() { keeps_exact_types_ = true; }  // See engine/exact_types.h.
  void set_summary(const std::string& key, std::string value) { change_.summary[key] = std::move(value); }
  // Call it once the schema is settled.
  void derive(const Inputs& inputs, const Making& making);
  // The table with the new schema and layout, and its old rows.
  [[nodiscard]] iceberg::TableMetadata reshaped() const { return iceberg::reshaped(target_.metadata, change_); }
  void follow(const std::vector<iceberg::Field>& fields, iceberg::Evolution evolution, std::string_view evolve_hint);

  // For rows that another program chooses by the watermark, which may be empty. The query gives its highest value,
  // and is empty if there can be none.
  void follow_watermarked(const std::vector<iceberg::Field>& fields, const std::string& watermark, bool evolves,
                          std::string_view evolve_hint);
  [[nodiscard]] std::string watermark_query(const std::string& watermark) const;

  // The change that publishes the rows on top of the target.
  work::TableChange plan();
  // The table as that change would leave it.
  [[nodiscard]] iceberg::TableMetadata staged() const;
  // The change that creates the table with no rows.
  work::TableChange plan_empty_table();

  // Publishes and ends the job. While the basis holds, a conflict only makes it plan again.
  void commit(model::WriteOutcome outcome, const std::vector<model::TableRead>& sources, Basis basis);

  [[nodiscard]] model::WriteCounts counts() const;
  [[nodiscard]] std::int64_t row_count() const;
  [[nodiscard]] std::vector<std::string> files() const;
  // For rows that do not depend on the table's own. Throws `commit_conflict` if its columns or layout have changed.
  void rebase(Target latest);
  void hand_over_files() { owns_files_ = false; }

  model::WriteLineage lineage;

 private:
  [[nodiscard]] bool may_delete_files() const;
  [[nodiscard]] std::shared_ptr<const iceberg::FileSet> draft_files() const;
  void require_replaceable() const;
  void discard_plan();
  void check_size() const;
  [[nodiscard]] std::optional<work::PlainAppend> as_plain_append(Basis basis) const;
  void catch_up(Basis basis);
  [[nodiscard]] work::TableChange publishing(work::Change change) const;

  Job& job_;
  Target target_;
  iceberg::TableChange change_;
  iceberg::PlannedCommit planned_;
  std::map<std::string, std::string> properties_;
  engine::RowCounts counts_;
  std::string watermark_bound_;
  std::vector<std::string> other_files_;
  std::vector<std::string> superseded_files_;  // No commit will name them.
  bool keeps_columns_ = false;
  bool keeps_exact_types_ = false;
  bool owns_files_ = true;
  std::uint64_t broken_invariants_before_ = broken_invariant_count();
};

}  // namespace lochan::worker
