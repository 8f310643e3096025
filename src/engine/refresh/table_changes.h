#pragma once

#include "engine/refresh/delta.h"

namespace lochan::engine::refresh {

// What happened to a table's rows since an earlier snapshot, as tables that its reader's policy applies to as well.
class TableChanges {
 public:
  // Gives up if that snapshot has expired. No snapshot stands for the table before it had rows.
  TableChanges(const Workbench& bench, const Relation& table, std::optional<std::int64_t> since, bool weighs_cost);

  [[nodiscard]] Delta delta(const Step& scanned) const;
  [[nodiscard]] Plan before(const Plan& scanned) const;

  std::int64_t stored_rows = 0;
  std::int64_t added_rows = 0;
  std::int64_t removed_rows = 0;
  std::int64_t searched_rows = 0;  // Of the files that lost some of theirs.

 private:
  dd::TableCatalogEntry* before_ = nullptr;  // Null if nothing changed.
  std::vector<dd::TableCatalogEntry*> added_;
  std::vector<dd::TableCatalogEntry*> removed_;
};

// How many rows were added and removed, by the snapshots' summaries. It reads no file of deletes.
std::int64_t rough_change_count(const Workbench& bench, const Relation& table, std::optional<std::int64_t> since);

}  // namespace lochan::engine::refresh
