#include "worker/queries/inputs.h"

#include <ranges>

#include "base/invariant.h"
#include "base/text.h"
#include "engine/exact_types.h"
#include "iceberg/archive.h"
#include "protocol/failures.h"
#include "worker/queries/external_files.h"

namespace lochan::worker {
namespace {

const work::Relation* find_relation(const work::Resolution& resolution, const std::string& table) {
  const auto found = resolution.relations.find(to_lower(table));
  return found != resolution.relations.end() ? &found->second : nullptr;
}

const work::Relation& readable_relation(const work::Resolution& resolution, const std::string& table) {
  const work::Relation* found = find_relation(resolution, table);
  if (found == nullptr) break_invariant("a table is resolved before it is used");
  if (found->error) throw protocol::error_of(*found->error);
  return *found;
}

// Few queries travel in time, so a table's past is fetched only when one does. It ends at the view in which the other
// tables were read, or a write since then would show in it alone.
iceberg::TableMetadata history_of(Job& job, const model::CatalogView& view, const std::string& key, const TableId& id) {
  const work::Resolution resolution = job.resolve({.tables = {key}, .view = view, .with_history = true});
  const work::Relation& relation = readable_relation(resolution, key);
  invariant(relation.id == id, "a name stands for one table at one version of the catalog");
  return iceberg::parse_metadata(relation.metadata);
}

engine::Relation listed_relation(const work::ListedRelation& listed) {
  engine::Relation relation{.name = listed.name, .docs = listed.docs, .view_sql = listed.view_sql};
  if (listed.view_sql.empty()) {
    relation.fields = iceberg::schema_from_json(listed.schema).fields;
  } else {
    relation.view_columns = listed.view_columns;
  }
  return relation;
}

engine::Relation relation_of(const work::Relation& resolved) {
  engine::Relation relation = listed_relation(resolved);
  if (resolved.policy) relation.policy = *resolved.policy;
  relation.past_policy = resolved.past_policy;
  if (!resolved.snapshot.is_null()) relation.snapshot = *iceberg::snapshot_from_json(resolved.snapshot);
  if (!resolved.metadata.empty())
    relation.metadata = std::make_shared<const iceberg::TableMetadata>(iceberg::parse_metadata(resolved.metadata));
  return relation;
}

}  // namespace

Inputs::Inputs(Job& job, const Request& request) : job_(job), is_for_dbt_(request.is_for_dbt) {
  if (request.tables.empty() && !request.lists_catalog && !request.has_target) return;
  resolution_ = job.resolve({.tables = request.tables,
                             .view = request.view,
                             .with_artifacts = request.takes_artifacts,
                             .wants_listing = request.lists_catalog,
                             .wants_target = request.has_target});
  is_resolved_ = true;
  if (resolution_.listing) provide_listing(*resolution_.listing);
}

void Inputs::add(const Texts& tables, bool lists_catalog) {
  work::ResolveRequest request{.wants_listing = lists_catalog && !resolution_.listing, .is_late = true};
  std::ranges::copy_if(tables, std::back_inserter(request.tables),
                       [&](const std::string& table) { return find(table) == nullptr; });
  if (request.tables.empty() && !request.wants_listing) return;
  if (std::exchange(is_resolved_, true)) request.view = resolution_.view;
  work::Resolution more = job_.resolve(std::move(request));
  resolution_.view = more.view;
  resolution_.relations.merge(more.relations);
  if (more.listing) provide_listing(resolution_.listing.emplace(std::move(*more.listing)));
}

bool Inputs::is_absent(const std::string& table) const {
  const work::Relation* found = find(table);
  if (found == nullptr || !found->error) return found == nullptr;
  const ErrorKind kind = protocol::error_of(*found->error).kind();
  return kind == ErrorKind::not_found || kind == ErrorKind::not_published;
}

void Inputs::provide_listing(const work::CatalogListing& listing) {
  std::vector<engine::Relation> listed;
  listed.reserve(listing.relations.size());
  for (const work::ListedRelation& each : listing.relations) listed.push_back(listed_relation(each));
  job_.session().provide_listing(listing.namespaces, std::move(listed));
}

const work::Relation* Inputs::find(const std::string& table) const { return find_relation(resolution_, table); }

const work::Relation& Inputs::relation(const std::string& table) const { return readable_relation(resolution_, table); }

const work::ResolvedTarget& Inputs::target() const {
  if (!resolution_.target) break_invariant("a target is resolved before it is used");
  return *resolution_.target;
}

iceberg::TableMetadata Inputs::history(const std::string& table) const {
  return iceberg::Archive(job_.resources.store, job_.resources.manifests.items)
      .whole(history_of(job_, resolution_.view, to_lower(table), relation(table).id));
}

void Inputs::open(std::span<const std::string> tables) {
  Texts wanted(tables.rbegin(), tables.rend());
  while (!wanted.empty()) {
    const std::string key = to_lower(wanted.back());
    wanted.pop_back();
    if (provided_.contains(key)) continue;
    const work::Relation& resolved = relation(key);
    open_one(key, resolved);
    wanted.insert(wanted.end(), resolved.view_reads.begin(), resolved.view_reads.end());
  }
}

void Inputs::open_one(const std::string& key, const work::Relation& resolved) {
  model::TableRead source{.id = resolved.id, .content_version = resolved.content_version};
  if (resolved.artifact) {
    source.snapshot_id = resolved.artifact->version.version;
    provided_.insert(key);
  } else {
    engine::Relation table = shape(key);
    if (resolved.external_files) attach_external_files(job_, *resolved.external_files, table);
    if (resolved.has_history) {
      table.load_history = [job = &job_, view = resolution_.view, key, id = resolved.id] {
        return history_of(*job, view, key, id);
      };
    }
    if (table.snapshot) source.snapshot_id = table.snapshot->id;
    opened_.reads.push_back({.id = resolved.id,
                             .name = resolved.name.dotted(),
                             .policy_digest = table.policy.digest,
                             .derivations = resolved.derivations});
    provide(std::move(table));
  }
  opened_.lineage.push_back(resolved.name.dotted());
  sources_.push_back(std::move(source));
}

void Inputs::open_empty(const std::string& table) {
  if (provided_.contains(to_lower(table))) return;
  const work::Relation& resolved = relation(table);
  engine::Relation empty = shape(table);
  empty.snapshot.reset();
  empty.policy = {};  // It is the deployer's, and says nothing of whoever runs the query.
  if (resolved.external_files) {
    empty.metadata = std::make_shared<const iceberg::TableMetadata>();
    empty.files = std::make_shared<const iceberg::FileSet>();
  }
  provide(std::move(empty));
  for (const std::string& beneath : resolved.view_reads) open_empty(beneath);
}

bool Inputs::has_exact_types(const work::Relation& table) const {
  if (is_for_dbt_) return true;
  if (resolution_.target && resolution_.target->id == table.id) return false;
  return std::ranges::any_of(resolution_.relations | std::views::values, [&](const work::Relation& view) {
    return view.view_sql.starts_with(dbt_view_mark) &&
           std::ranges::contains(with_those_beneath(view.view_reads), &table);
  });
}

engine::Relation Inputs::shape(const std::string& table) const {
  engine::Relation shape = relation_of(relation(table));
  const auto has_note = [](const iceberg::Field& field) { return !engine::exact_type_of(field).empty(); };
  shape.has_exact_types = std::ranges::any_of(shape.fields, has_note) && has_exact_types(relation(table));
  return shape;
}

bool Inputs::has_policy(std::span<const std::string> tables) const {
  const auto is_under_policy = [&](const std::string& table) { return under_policy_.contains(to_lower(table)); };
  return std::ranges::any_of(tables, is_under_policy) ||
         std::ranges::any_of(with_those_beneath(tables), [&](const work::Relation* each) {
           return std::ranges::any_of(each->view_reads, is_under_policy);
         });
}

std::vector<const work::Relation*> Inputs::with_those_beneath(std::span<const std::string> tables) const {
  std::map<std::string, const work::Relation*> met;
  for (Texts unseen(tables.begin(), tables.end()); !unseen.empty();) {
    const std::string key = to_lower(unseen.back());
    unseen.pop_back();
    const work::Relation* resolved = find(key);
    if (resolved != nullptr && met.emplace(key, resolved).second)
      unseen.insert(unseen.end(), resolved->view_reads.begin(), resolved->view_reads.end());
  }
  return std::ranges::to<std::vector>(met | std::views::values);
}

void Inputs::stage(engine::Relation relation, bool has_only_new_rows) {
  relation.has_exact_types = is_for_dbt_;
  relation.policy = resolution_.target.and_then(&work::ResolvedTarget::policy).value_or(model::ReaderPolicy());
  if (has_only_new_rows)
    std::erase_if(relation.policy.rules, [](const model::PolicyRule& rule) { return rule.is_from_rows; });
  stage_draft(std::move(relation));
}

void Inputs::stage_draft(engine::Relation relation) {
  staged_[relation.name.key()] = relation.view_sql.empty() ? model::TableKind::table : model::TableKind::view;
  provide(std::move(relation));
}

std::optional<model::TableKind> Inputs::staged_kind(const TableName& table) const {
  const auto found = staged_.find(table.key());
  return found == staged_.end() ? std::nullopt : std::optional(found->second);
}

void Inputs::provide(engine::Relation relation) {
  if (!relation.policy.rules.empty()) under_policy_.insert(relation.name.key());
  provided_.insert(relation.name.key());
  job_.session().provide(std::move(relation));
}

}  // namespace lochan::worker
