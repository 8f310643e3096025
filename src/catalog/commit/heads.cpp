#include "catalog/commit/heads.h"

#include "base/json.h"
#include "catalog/policies/tags.h"
#include "metastore/stores/catalog/branches.h"
#include "metastore/stores/catalog/derivations.h"
#include "metastore/stores/catalog/heads.h"
#include "metastore/stores/runs/builds.h"

namespace lochan::catalog {
namespace {

// The table's metadata does not tell when these changed.
bool differs_outwardly(const model::TableHead& head, const model::TableHead& before) {
  return head.name != before.name || head.dropped_at != before.dropped_at || head.view_sql != before.view_sql ||
         head.schema != before.schema;
}

bool may_have_other_tags(const model::Table& table, const model::Table* before) {
  const auto& tags = table.project_docs.tags;
  if (before == nullptr) return !tags.empty();
  return tags != before->project_docs.tags || (!tags.empty() && table.schema != before->schema);
}

model::EarlierTable as_earlier(Transaction& transaction, const model::Table& table) {
  return {.changed_in = table.changed_in,
          .is_absent = table.dropped_at.has_value(),
          .snapshot_id = table.snapshot_id,
          .schema_id = table.schema.is_null() ? std::nullopt : optional_integer(table.schema, "schema-id"),
          .size_bytes = table.size_bytes,
          .file_count = table.file_count,
          .view_sql = table.view_sql,
          .view_columns = table.view_columns,
          .view_reads = table.view_reads,
          .view_sources = table.provenance.view_sources,
          .state = table.state,
          .kept_by = table.kept_by,
          .fresh_at = table.fresh_at,
          .last_build = stores::find_build(transaction, table.branch_id, table.name.key())
                            .transform([](const model::BuildRecord& build) { return build.last_build; })};
}

}  // namespace

void end_head(Transaction& transaction, const model::CatalogView& view, const model::Table& table,
              const model::Table& before) {
  const bool is_landmark =
      view.branch == BranchId(before.environment_id) &&
      (differs_outwardly(table, before) || (table.is_artifact() && table.snapshot_id != before.snapshot_id));
  stores::end_head(transaction, view, before.id, is_landmark ? stores::HeadEnd::landmark : stores::HeadEnd::replaced);
}

model::TableHead begin_head(Transaction& transaction, const model::CatalogView& view, const model::Table& table,
                            const model::Table* before, bool alters_more) {
  model::TableHead head = table.head();
  const bool is_change = before == nullptr || alters_more || differs_outwardly(head, *before) ||
                         head.content_version != before->content_version;
  head.changed_in = is_change ? view.version : before->changed_in;
  head.forked_from = std::nullopt;
  head.own_commits = 0;
  if (view.branch == BranchId(table.environment_id)) {
    head.is_under_policy = false;
  } else if (before == nullptr) {
    head.own_commits = 1;
  } else {
    const bool has_own = before->head_branch_id == view.branch;
    head.forked_from = has_own ? before->forked_from : std::optional(before->changed_in);
    head.own_commits = (has_own ? before->own_commits : 0) + 1;
    head.is_under_policy |= before->is_under_policy;  // Those rows stay in its history.
  }
  stores::insert_head(transaction, view, table.id, head);
  if (view.branch == BranchId(table.environment_id) && before != nullptr && !before->dropped_at &&
      (head.dropped_at || head.name != before->name) && before->is_managed())
    stores::note_former_name(transaction, *before);
  // Tags hold on every branch, so a branch sets only those of a table that is its own.
  if (!head.forked_from && may_have_other_tags(table, before)) apply_declared_tags(transaction, table);
  return head;
}

model::TableHead put_head(Transaction& transaction, const model::CatalogView& view, const model::Table& table,
                          const model::Table* before, bool alters_more) {
  if (before != nullptr && before->head_branch_id == view.branch) end_head(transaction, view, table, *before);
  return begin_head(transaction, view, table, before, alters_more);
}

void note_run_write(Transaction& transaction, const RunId& run, const TableId& table, const model::TableHead& head,
                    const model::Table* before) {
  if (before != nullptr && head.changed_in == before->changed_in) return;
  const model::EarlierTable earlier =
      before != nullptr ? as_earlier(transaction, *before) : model::EarlierTable{.is_absent = true};
  stores::put(transaction, model::RunWrite{run, table, head.changed_in, earlier});
}

}  // namespace lochan::catalog
