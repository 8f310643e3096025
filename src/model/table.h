#pragma once

#include "model/derivation.h"
#include "model/environment.h"

namespace lochan::model {

// Each commit, on whichever branch, makes the next version of its environment. All heads that a branch has at one
// version are one state of the catalog.
using CatalogVersion = std::int64_t;

struct CatalogView {
  bool operator==(const CatalogView&) const = default;

  BranchId branch;
  CatalogVersion version = 0;
  LOCHAN_FIELDS(branch, version);
};

// An artifact is a table of its own kind, so that its name, grants and lineage are those of tables.
LOCHAN_UPPER_CASE_ENUM(TableKind, "a kind of table", table, view, external, artifact);
// A table is not_published if its first build failed a check, and kept if it is published although it failed one.
LOCHAN_ENUM(TableState, "a state of a table", published, not_published, kept);

struct ViewColumn {
  bool operator==(const ViewColumn&) const = default;

  std::string name;
  std::string type;  // In SQL.
  LOCHAN_FIELDS(name, type);
};

struct Layout {
  bool operator==(const Layout&) const = default;

  Texts partition_by, sort_by;
  LOCHAN_FIELDS(partition_by, sort_by);
};

struct Docs {
  bool operator==(const Docs&) const = default;

  std::string description;
  TextMap columns;                    // By their names in lower case.
  std::map<std::string, Texts> tags;  // The same.
  LOCHAN_FIELDS(description, columns, omit(tags));
};

// How to read a user's file. Empty parts are found from the file.
struct FileOptions {
  std::string delimiter, quote, escape, encoding, date_format;
  bool decimal_comma = false;
  std::optional<std::int64_t> skip_rows;
  bool no_header = false;
  bool keep_empty_text = false;
  Texts null;
  Texts column;  // Each as name:type.
  LOCHAN_FIELDS(delimiter, quote, escape, encoding, date_format, decimal_comma, skip_rows, no_header, keep_empty_text,
                null, column);
};

LOCHAN_ENUM(ExternalFormat, "a format of external tables", csv, json, parquet);

struct ExternalFiles : FileOptions {
  std::string location_pattern;
  ExternalFormat format = ExternalFormat::csv;
  std::string folder, name_pattern;
  LOCHAN_FIELDS(inherited<FileOptions>(this), location_pattern, format, folder, name_pattern);
};

LOCHAN_ENUM(MaintenanceStatus, "a status of maintenance", succeeded, conflict, failed);

struct LastMaintenance {
  QueryId run_id;
  Time finished_at;
  MaintenanceStatus status = MaintenanceStatus::succeeded;
  std::optional<std::int64_t> snapshots_expired, files_deleted, bytes_deleted, tags_removed, files_compacted;
  LOCHAN_FIELDS(run_id, finished_at, status, snapshots_expired, files_deleted, bytes_deleted, tags_removed,
                files_compacted);
};

// What a table is on one branch, for a range of its versions. The schema, the layout and the counts repeat the
// metadata, so that listings read no file.
struct TableHead {
  bool operator==(const TableHead&) const = default;

  TableName name;
  TableState state = TableState::published;
  std::string kept_by;   // The repository whose build was kept.
  std::string built_by;  // The repository whose task last wrote it.
  std::string metadata_location;
  // If a branch wrote that file, when it came here. Its last snapshot counts as current from then, whatever it says.
  std::optional<Time> published_at;
  Provenance provenance;
  IcebergJson schema;  // Null for an artifact, and for a view in our SQL.
  std::vector<ViewColumn> view_columns;
  std::string view_sql;
  Texts view_reads;
  Layout layout;
  std::optional<std::int64_t> snapshot_id;  // Of an artifact, its current version.
  std::optional<std::int64_t> row_count, size_bytes, file_count;
  Docs project_docs;
  std::int64_t content_version = 0;  // The content clock when its rows, columns or SQL last changed.
  std::int64_t merged_version = 0;   // The same when such a change last came by a merge.
  std::optional<Time> last_write_at, dropped_at, purge_after;
  CatalogVersion changed_in = 0;  // Maintenance is no change, nor is a new state or description.
  // These three are for a head that is not on `main`.
  std::optional<CatalogVersion> forked_from;  // The `changed_in` of the head beneath it. Absent for a new table.
  std::int64_t own_commits = 0;
  bool is_under_policy = false;  // A row filter or mask applied to what it was written from.
  LOCHAN_FIELDS(named("namespace", name.namespace_path), name.name, state, nullable(kept_by), nullable(built_by),
                nullable(metadata_location), published_at, nullable(provenance), named("iceberg_schema", schema),
                nullable(view_columns), nullable(view_sql), nullable(view_reads), nullable(layout), snapshot_id,
                row_count, size_bytes, file_count, nullable(project_docs), content_version, merged_version,
                last_write_at, dropped_at, purge_after, changed_in, forked_from, own_commits, is_under_policy);
};

// What a table is on every branch.
struct TableIdentity {
  TableId id;
  EnvironmentId environment_id;
  TableKind kind = TableKind::table;
  std::string location;
  std::optional<ExternalFiles> external_files;
  PrincipalId owner_id;
  Time created_at;
  Docs edited_docs;
  std::optional<RetentionRule> retention;
  std::optional<Time> fresh_at;        // An asset's rows reflect the world as it was then.
  std::optional<Time> untended_since;  // The first write that left something to compact.
  std::optional<Time> sweep_after;
  std::optional<LastMaintenance> last_maintenance;
  LOCHAN_FIELDS(id, environment_id, kind, nullable(location), external_files, owner_id, created_at,
                nullable(edited_docs), retention, fresh_at, untended_since, sweep_after, last_maintenance);
};

struct Table : TableIdentity, TableHead {
  BranchId branch_id;          // Through which it was read.
  BranchId head_branch_id;     // That, or the one beneath it that has its head.
  std::string main_namespace;  // If it was read through another branch, where `main` has it now.
  LOCHAN_FIELDS(inherited<TableIdentity>(this), inherited<TableHead>(this), branch_id, head_branch_id,
                nullable(main_namespace));

  [[nodiscard]] const TableHead& head() const { return *this; }
  [[nodiscard]] bool is_managed() const { return kind == TableKind::table; }
  [[nodiscard]] bool is_view() const { return kind == TableKind::view; }
  [[nodiscard]] bool is_artifact() const { return kind == TableKind::artifact; }
  // A view that another engine keeps here, through the Iceberg REST catalog.
  [[nodiscard]] bool is_foreign_view() const { return is_view() && !metadata_location.empty(); }
};

// Enough to check a right.
struct TableRef {
  TableId id;
  TableName name;
  LOCHAN_FIELDS(id, named("namespace", name.namespace_path), name.name);
};

// A snapshot that has left its table, until its files are deleted. Work that was claimed earlier may still read it.
struct RetiredSnapshot {
  std::int64_t seq = 0;
  std::string snapshot;  // Iceberg's JSON.
  Time retired_at;
  LOCHAN_FIELDS(seq, snapshot, retired_at);
};

struct TableReader {
  std::string principal;
  PrincipalId principal_id;
  std::int64_t read_count = 0;
  Time last_read_at;
  LOCHAN_FIELDS(principal, principal_id, read_count, last_read_at);
};

// What a piece of work may write, fixed when it is queued.
struct WriteTarget {
  TableName name;
  WorkId written_by;
  bool creates_namespace = false;
  std::string repository;  // A task has these three.
  Docs project_docs;
  RunId run_id;
  std::optional<RetentionRule> retention;  // For a new table.
  bool must_exist = false;
  bool is_maintenance = false;  // Takes MAINTAIN_TABLE, passes protection, and counts as no write.
  bool is_outside = false;      // From another engine, so nothing in it is taken on trust.
  Texts earlier_names;          // Those that a task's asset has in lower major versions.
  // If the repository has built a view where this is a table, or the reverse, the write takes its place.
  std::optional<TableKind> displacing_kind;
  LOCHAN_FIELDS(name, written_by, creates_namespace, repository, nullable(project_docs), omit(run_id), retention,
                must_exist, is_maintenance, omit(is_outside), omit(earlier_names), omit(displacing_kind));
};

// A table as a task's checks read it.
struct CheckedTable {
  TableId table_id;
  IcebergJson schema, snapshot;
  bool is_staged = false;   // The snapshot was never published.
  std::string metadata;     // Iceberg's, for a snapshot that was staged.
  DerivationId derivation;  // The same.
  LOCHAN_FIELDS(table_id, schema, snapshot, is_staged, omit(metadata), omit(derivation));
};

}  // namespace lochan::model
