#include "catalog/tables/resolve.h"

#include <algorithm>
#include <format>

#include "base/codec.h"
#include "base/invariant.h"
#include "base/text.h"
#include "catalog/artifacts/artifacts.h"
#include "catalog/branches/access.h"
#include "catalog/commit/commits.h"
#include "catalog/environments/namespaces.h"
#include "catalog/environments/ownership.h"
#include "catalog/lineage/lineage.h"
#include "catalog/policies/reader_policy.h"
#include "catalog/tables/descriptions.h"
#include "iceberg/history.h"
#include "metastore/stores/access/policies.h"
#include "metastore/stores/catalog/backups.h"
#include "metastore/stores/catalog/heads.h"
#include "metastore/stores/catalog/running_work.h"
#include "protocol/failures.h"

namespace lochan::catalog {
namespace {

constexpr std::size_t relations_max = 5000;

work::ListedRelation listed_relation(const model::Table& table) {
  return {.id = table.id,
          .name = table.name,
          .schema = table.schema,
          .view_columns = table.view_columns,
          .view_sql = table.is_foreign_view() ? "" : table.view_sql,
          .view_reads = table.view_reads,
          .docs = docs_of(table)};
}

void check_readable(const model::Table& table, const std::string& repository) {
  if (table.state == model::TableState::not_published) {
    throw Error(ErrorKind::not_published,
                std::format("The table {} is not published: its first build failed a check.", table.name.dotted()),
                "See `lochan check list`, mend the cause and run again.");
  }
  if (table.state == model::TableState::kept && !repository.empty() && repository != table.kept_by) {
    throw Error(ErrorKind::kept,
                std::format("The table {} failed a check and was kept, so other projects may not build on it.",
                            table.name.dotted()),
                "Wait until its own project has a passing run.");
  }
}

bool hides_beneath(Transaction& transaction, const Actor& actor, const model::Table& view, bool is_attempt) {
  return std::ranges::any_of(view.view_reads, [&](const std::string& name) {
    const access::Scope scope = scope_of_name(transaction, actor, TableName::parse(name));
    if (actor.caller.may(Action::read_table, scope)) return false;
    if (is_attempt) actor.caller.note_refusal(Action::read_table, scope);
    return true;
  });
}

// The old name may mean something else by now, where PostgreSQL's view would have followed what was renamed.
void check_unrenamed(Transaction& transaction, const Actor& actor, const model::Table& view) {
  const auto refuse = [&](const std::string& name) {
    throw Error(ErrorKind::invalid,
                std::format("The view {} was made on {}, which has been renamed since.", view.name.dotted(), name),
                "Make the view again, with CREATE OR REPLACE VIEW.");
  };
  for (const model::ViewSource& source : view.provenance.view_sources) {
    const auto table = stores::find(transaction, actor.environment, source.id);
    if (!table || table->dropped_at) continue;
    if (table->name.key() != to_lower(source.name)) refuse(source.name);
    if (table->schema.is_null()) continue;
    const iceberg::Schema schema = iceberg::schema_from_json(table->schema);
    for (const auto& [name, id] : source.field_ids) {
      const iceberg::Field* field = schema.find_by_id(id);
      if (field != nullptr && to_lower(field->name) != to_lower(name)) refuse(source.name + '.' + name);
    }
  }
}

void check_view(Transaction& transaction, const Actor& actor, const model::Table& view) {
  if (view.is_foreign_view()) {
    throw Error(ErrorKind::invalid, std::format("The view {} is written in another engine's SQL.", view.name.dotted()),
                "Query it with that engine, or make a view here with `lochan sql --into NAME --mode view`.");
  }
  if (hides_beneath(transaction, actor, view, true)) {
    throw Error(ErrorKind::denied,
                std::format("The view {} reads a table that is missing or that you may not read.", view.name.dotted()),
                "A view is read with your own rights. Ask an administrator for the tables beneath it.");
  }
  if (holds_hidden_values(transaction, actor, view)) {
    throw Error(
        ErrorKind::denied,
        std::format("The SQL of the view {} holds values from a table that you see only in part.", view.name.dotted()),
        "Ask for its model to be materialized as a table, which inherits that table's policies.");
  }
  check_unrenamed(transaction, actor, view);
}

// A snapshot that was never published lives in the task's record. Any other lasts only while the table keeps it.
std::string checked_metadata(const iceberg::TableMetadata& table, const model::CheckedTable& checked) {
  const auto snapshot_id = optional_integer(checked.snapshot, "snapshot-id");
  if (snapshot_id && !checked.is_staged && table.find_snapshot(*snapshot_id) == nullptr) {
    throw Error(ErrorKind::no_checked_snapshot,
                "There are no rows to show: the snapshot that the check read has expired.",
                "Run the check again, and ask for the rows of that run.");
  }
  return checked.metadata.empty() ? iceberg::serialize_metadata(iceberg::current_view(table)) : checked.metadata;
}

void guard(Transaction& transaction, const Actor& actor, const model::Table& table, const model::CheckedTable* checked,
           work::Relation& relation) {
  const model::Provenance& provenance = table.provenance;
  relation.derivations = checked != nullptr ? provenance.with_past() : provenance.present();
  if (checked != nullptr && checked->derivation) relation.derivations = {checked->derivation};
  relation.past_derivations = provenance.past;
  Guarding guarding = guarding_of(transaction, actor, table.id, relation.derivations);
  require_not_closed(transaction, actor, table, guarding.policy);
  if (guarding.policy) require_fitting_policy(transaction, actor.environment, table, *guarding.policy);
  relation.policy = std::move(guarding.policy);
  relation.applied = std::move(guarding.marks);
  if (!provenance.past.empty())
    relation.past_policy = guarding_of(transaction, actor, table.id, provenance.with_past()).policy;
}

std::vector<work::GuardedCopy> guarded_copies(Transaction& transaction, const Actor& actor,
                                              const std::string& database) {
  std::vector<work::GuardedCopy> copies;
  for (const model::Table& table : stores::guarded_copies(transaction, actor.environment.id)) {
    const model::CopiedTable source = table.provenance.copied_from.value_or(model::CopiedTable());
    if (source.database != database) continue;
    Texts& columns = copies.emplace_back(table.id, source).columns;
    for (const api::Column& column : columns_of(table)) columns.push_back(column.name);
  }
  return copies;
}

work::Relation read_access(Lake& lake, Transaction& transaction, const Actor& actor, const std::string& name,
                           const work::ResolveRequest& request, const ResolveContext& context) {
  const model::Table table = require_table(transaction, actor, name, request.view);
  work::Relation relation{listed_relation(table)};
  const bool is_checked = context.checked && context.checked->table_id == table.id;
  if (!table.is_view()) guard(transaction, actor, table, is_checked ? &*context.checked : nullptr, relation);
  relation.content_version = table.content_version;
  relation.fresh_at = table.fresh_at;
  relation.stamp = content_stamp(table, relation.policy);
  if (is_checked) {
    relation.schema = context.checked->schema;
    relation.snapshot = context.checked->snapshot;
    relation.metadata = checked_metadata(*lake.metadata_with(table, optional_integer(relation.snapshot, "snapshot-id")),
                                         *context.checked);
    return relation;
  }
  check_readable(table, context.repository);
  switch (table.kind) {
    case model::TableKind::artifact:
      if (!request.with_artifacts) refuse_artifact(table);
      relation.artifact = locate_artifact_files(transaction, table);
      break;
    case model::TableKind::view:
      check_view(transaction, actor, table);
      for (const model::ViewSource& source : table.provenance.view_sources) {
        if (source.gave_values) relation.value_reads.push_back(source.name);
      }
      break;
    case model::TableKind::external:
      relation.external_files = table.external_files;
      break;
    case model::TableKind::table: {
      const auto metadata = lake.recent_metadata(table);
      if (const iceberg::Snapshot* snapshot = metadata->current_snapshot())
        relation.snapshot = IcebergJson::parse(snapshot->json);
      relation.metadata =
          iceberg::serialize_metadata(request.with_history ? *metadata : iceberg::current_view(*metadata));
      relation.has_history = true;
    }
  }
  return relation;
}

work::MaintenanceState maintenance_state(Lake& lake, Transaction& transaction, const Actor& actor,
                                         const model::WriteTarget& target) {
  const auto found = check_writable(transaction, actor, target);
  if (!found || !target.is_maintenance) throw Error(ErrorKind::denied, "This work maintains no table.");
  const model::Table& table = *found;
  const TakeOver take_over = last_take_over(transaction, actor.environment);
  work::MaintenanceState state{
      .metadata = iceberg::serialize_metadata(*lake.recent_metadata(table)),
      .metadata_location = table.metadata_location,
      .created_at = table.created_at,
      .owns_files = storage::is_below(table.location, actor.environment.managed_folder()),
      .branches = stores::branch_holds(transaction, table.id),
      .taken_over_at = take_over.at,
      .spares_earlier_owner = take_over.spares_earlier_owner,
      .busy_since = stores::earliest_claim(transaction, actor.environment.id, target.written_by),
      .retired = stores::retired_snapshots(transaction, table.id),
      .metadata_in_use = stores::metadata_in_use(transaction, table.id)};
  for (const model::PinnedFile& file : stores::pinned_files(transaction, table.location, table.id))
    state.backups.push_back({file.location, file.kept_until > now()});
  for (const model::CheckedTable& build : stores::withheld_builds(transaction)) {
    if (build.table_id == table.id && !build.snapshot.is_null()) state.staged.push_back(build.snapshot);
  }
  return state;
}

work::CatalogListing listing(Transaction& transaction, const Actor& actor) {
  work::CatalogListing all{.namespaces = visible_namespaces(transaction, actor)};
  for (const model::Table& table : readable_tables(transaction, actor, {})) {
    if (table.is_artifact()) continue;
    all.relations.push_back(listed_relation(table));
    // information_schema shows a view's SQL, which would name the hidden table.
    if (hides_beneath(transaction, actor, table, false) || holds_hidden_values(transaction, actor, table))
      all.relations.back().view_sql = "SELECT 'hidden'";
  }
  return all;
}

const model::WriteTarget& target_in(const ResolveContext& context) {
  if (!context.target) throw Error(ErrorKind::denied, "This work may write no table.");
  return *context.target;
}

}  // namespace

work::ResolvedTarget resolve_target(Lake& lake, Transaction& transaction, const Actor& actor,
                                    const model::WriteTarget& target, const work::ResolveRequest& request) {
  const auto table = check_writable(transaction, actor, target);
  if (!table) {
    const TableId id = TableId::make();
    return {.id = id,
            .location = table_location(actor.environment, target.name, id),
            .displaces = target.displacing_kind && find_table(transaction, actor.environment, target.name.dotted())};
  }
  work::ResolvedTarget answer{.id = table->id,
                              .location = table->location,
                              .kind = table->kind,
                              .state = table->state,
                              .policy = policy_for(transaction, actor, *table),
                              .is_own_build = !target.repository.empty() && table->built_by == target.repository};
  if (!table->is_managed()) return answer;
  const auto metadata = lake.metadata_with(*table, request.grown_since);
  answer.metadata = iceberg::serialize_metadata(iceberg::current_view(*metadata));
  answer.has_only_grown = request.wants_growth && iceberg::has_only_grown_since(*metadata, request.grown_since);
  return answer;
}

work::Resolution resolve(Lake& lake, Transaction& transaction, const Actor& actor, const work::ResolveRequest& request,
                         const ResolveContext& context) {
  require_live_branch(transaction, actor.environment);
  work::Resolution answer{.view = request.view ? *request.view : stores::current_view(transaction, actor.environment)};
  invariant(answer.view.branch == actor.environment.working_branch(), "work reads its own branch");
  if (request.wants_target) answer.target = resolve_target(lake, transaction, actor, target_in(context), request);
  if (request.wants_maintenance) answer.maintenance = maintenance_state(lake, transaction, actor, target_in(context));
  for (Texts wanted = request.tables; !wanted.empty();) {
    const std::string name = std::move(wanted.back());
    wanted.pop_back();
    const auto [entry, is_new] = answer.relations.try_emplace(to_lower(name));
    if (!is_new) continue;
    if (answer.relations.size() > relations_max) {
      throw Error(ErrorKind::invalid, std::format("A query may read at most {} tables and views.", relations_max),
                  "Write some of them into one table first.");
    }
    work::Relation& relation = entry->second;
    try {
      relation = read_access(lake, transaction, actor, name, request, context);
      wanted.insert(wanted.end(), relation.view_reads.begin(), relation.view_reads.end());
    } catch (const Error& error) {
      relation.error = protocol::failure_of(error);
    }
  }
  if (request.guarded_copies_of) answer.guarded_copies = guarded_copies(transaction, actor, *request.guarded_copies_of);
  for (const std::string& name : request.looked_for) {
    const auto table = stores::find_table(transaction, answer.view, name);
    if (!table || !(actor.may(Action::read_table, *table) || actor.may(Action::write_table, *table) ||
                    actor.may(Action::drop_table, *table)))
      continue;
    Texts& columns = answer.present.emplace_back(table->name, Texts(), table->is_view()).columns;
    for (const api::Column& column : columns_of(*table)) columns.push_back(column.name);
  }
  if (request.wants_listing) answer.listing = listing(transaction, actor);
  return answer;
}

}  // namespace lochan::catalog
