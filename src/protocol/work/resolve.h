// How a worker learns of the tables that its work reads and writes.
#pragma once

#include "model/access.h"
#include "model/artifact.h"
#include "model/branch.h"
#include "model/failure.h"
#include "model/table.h"

namespace lochan::work {

struct ResolveRequest {
  Texts tables;
  // That of an earlier answer to the same work, to read these tables as they were then. Otherwise, the newest.
  std::optional<model::CatalogView> view;
  bool with_history = false;    // The recent metadata, and not only the current snapshot.
  bool with_artifacts = false;  // Otherwise an artifact is refused.
  bool wants_listing = false;
  bool wants_target = false;
  bool wants_growth = false;  // Whether the target has only grown since that snapshot, or since it was empty.
  std::optional<std::int64_t> grown_since;
  bool wants_maintenance = false;
  std::optional<std::string> guarded_copies_of;  // A source database's name.
  Texts looked_for;                              // Tables that may not exist.
  bool is_late = false;                          // A task has learned of these tables only while it ran.
  LOCHAN_FIELDS(tables, view, with_history, with_artifacts, wants_listing, wants_target, wants_growth, grown_since,
                wants_maintenance, omit(guarded_copies_of), omit(looked_for), omit(is_late));
};

struct LocatedArtifact {
  model::ArtifactVersion version;
  std::vector<model::ArtifactFile> files;
  TextMap locations;  // By SHA-256.
  LOCHAN_FIELDS(flat(version), files, locations);
};

// Enough to list a table or view.
struct ListedRelation {
  TableId id;
  TableName name;
  IcebergJson schema;  // A view in our SQL has the next three instead.
  std::vector<model::ViewColumn> view_columns;
  std::string view_sql;
  Texts view_reads;
  model::Docs docs;
  LOCHAN_FIELDS(id, named("namespace", name.namespace_path), name.name, omit(schema), omit(view_columns),
                omit(view_sql), omit(view_reads), omit(docs));
};

struct Relation : ListedRelation {
  std::optional<model::Failure> error;  // What reading it gives. Nothing else is set then.
  std::optional<model::ReaderPolicy> policy;
  std::optional<model::ReaderPolicy> past_policy;  // For its other snapshots, if they have other derivations.
  std::set<std::string> applied;                   // The marks of the rules of `policy`.
  model::DerivationIds derivations, past_derivations;
  std::int64_t content_version = 0;
  std::optional<Time> fresh_at;
  std::string stamp;  // The same as long as this reader would get the same rows of a table, or the same SQL of a view.
  IcebergJson snapshot;
  std::string metadata;
  bool has_history = false;  // It can be read at an earlier time.
  std::optional<LocatedArtifact> artifact;
  std::optional<model::ExternalFiles> external_files;
  Texts value_reads;  // Those of a view's tables whose values may stand in its SQL.
  LOCHAN_FIELDS(inherited<ListedRelation>(this), omit(error), omit(policy), omit(past_policy), omit(applied),
                omit(derivations), omit(past_derivations), content_version, omit(fresh_at), stamp, omit(snapshot),
                omit(metadata), has_history, omit(artifact), omit(external_files), omit(value_reads));
};

struct CatalogListing {
  Texts namespaces;
  std::vector<ListedRelation> relations;
  LOCHAN_FIELDS(namespaces, relations);
};

// The table to be written, or the id and the place of a new one.
struct ResolvedTarget {
  TableId id;
  std::string location;
  std::optional<model::TableKind> kind;  // Absent for a new one.
  model::TableState state = model::TableState::published;
  std::optional<model::ReaderPolicy> policy;
  bool is_own_build = false;  // The task's repository wrote it last.
  std::string metadata;       // Empty unless it is a managed table.
  bool has_only_grown = false;
  bool displaces = false;  // A new one, whose commit drops what has its name now.
  LOCHAN_FIELDS(id, location, kind, state, policy, is_own_build, metadata, has_only_grown, omit(displaces));
};

struct BackedUpVersion {
  std::string metadata_location;
  bool is_kept = false;  // Otherwise its backups have lately ended.
  LOCHAN_FIELDS(metadata_location, is_kept);
};

// All that maintenance must know, and not remove.
struct MaintenanceState {
  std::string metadata, metadata_location;  // The recent metadata.
  Time created_at;
  bool owns_files = false;
  std::vector<BackedUpVersion> backups;
  std::vector<model::BranchHold> branches;
  std::optional<Time> taken_over_at;
  bool spares_earlier_owner = false;  // The files from before that time stay.
  std::optional<Time> busy_since;     // When the oldest other work that is running was claimed.
  std::vector<IcebergJson> staged;    // The snapshots of builds that failed a check.
  std::vector<model::RetiredSnapshot> retired;
  Texts metadata_in_use;  // It has left the table's log, and running work may still read at its version.
  LOCHAN_FIELDS(metadata, metadata_location, created_at, owns_files, backups, branches, taken_over_at,
                spares_earlier_owner, busy_since, staged, retired, metadata_in_use);
};

// A copy of a source's table that has policies or tags. It may have been purged.
struct GuardedCopy {
  TableId id;
  model::CopiedTable source;
  Texts columns;
  LOCHAN_FIELDS(id, source, columns);
};

struct PresentTable {
  TableName name;  // As it is spelled.
  Texts columns;
  bool is_view = false;
  LOCHAN_FIELDS(name, columns, is_view);
};

struct Resolution {
  model::CatalogView view;
  std::map<std::string, Relation> relations;  // By key: each table that was asked for, and each beneath a view.
  std::optional<CatalogListing> listing;
  std::optional<ResolvedTarget> target;
  std::optional<MaintenanceState> maintenance;
  std::vector<GuardedCopy> guarded_copies;
  std::vector<PresentTable> present;  // Those looked for that exist, and are not hidden.
  LOCHAN_FIELDS(required(view), relations, omit(listing), omit(target), omit(maintenance), omit(guarded_copies),
                omit(present));
};

}  // namespace lochan::work
