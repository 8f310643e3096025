// What a commit does to one table.
#pragma once

#include <variant>

#include "base/error.h"
#include "model/lineage.h"
#include "model/table.h"

namespace lochan::work {

// The requirements and updates are those of the Iceberg REST specification.
struct IcebergCommit {
  TableId table_id;
  IcebergJson requirements = IcebergJson::array();
  IcebergJson updates = IcebergJson::array();
  bool restores = false;  // It goes back to an earlier snapshot, which another engine may have written.
  LOCHAN_FIELDS(required(table_id), requirements, updates, restores);
};

// Adds data files, whatever rows the table has by then. The server writes the manifests, so appends do not conflict
// with each other.
struct PlainAppend {
  TableId table_id;
  IcebergJson requirements = IcebergJson::array();  // On the table's columns and layout.
  std::int64_t snapshot_id = 0;
  std::int64_t file_count = 0;
  std::string manifest;  // Of the files, in base 64.
  TextMap summary;
  LOCHAN_FIELDS(required(table_id), requirements, required(snapshot_id), required(file_count), required(manifest),
                summary);
};

struct PutView {
  std::string sql;
  std::vector<model::ViewColumn> columns;
  Texts reads;
  std::vector<model::ViewSource> sources;
  LOCHAN_FIELDS(required(sql), columns, reads, omit(sources));
};

// An Iceberg view, in another engine's SQL.
struct PutForeignView {
  TableId view_id;
  IcebergJson requirements = IcebergJson::array();
  IcebergJson updates = IcebergJson::array();
  LOCHAN_FIELDS(required(view_id), requirements, updates);
};

// Makes an upload the artifact's next version.
struct PutArtifact {
  UploadId upload_id;
  Texts written;  // The locations that a task has filled itself.
  std::optional<std::int64_t> keep_versions;
  LOCHAN_FIELDS(required(upload_id), written, keep_versions);
};

struct PutExternal {
  model::ExternalFiles files;
  IcebergJson schema;
  LOCHAN_FIELDS(required(files), required(schema));
};

struct Rename {
  TableName to;
  LOCHAN_FIELDS(required(to));
};

struct Drop {
  bool is_of_view = false;
  bool cascades = false;  // To the views that read it.
  LOCHAN_FIELDS(is_of_view, cascades);
};

// It concerns the namespace of the target, whose name means nothing.
struct NamespaceChange {
  bool drops = false;
  bool cascades = false;  // To its tables, and the views that read them.
  bool heeds_case = false;
  LOCHAN_FIELDS(drops, cascades, heeds_case);
};

struct Comment {
  std::string column;  // Empty for the table itself.
  std::string text;    // Empty to remove it.
  LOCHAN_FIELDS(column, text);
};

// These touch no file.
template <typename Kind>
concept CatalogEdit = std::same_as<Kind, Rename> || std::same_as<Kind, Drop> || std::same_as<Kind, NamespaceChange> ||
                      std::same_as<Kind, Comment>;

using Change = std::variant<IcebergCommit, PutView, PutForeignView, PutArtifact, PutExternal, Rename, PlainAppend, Drop,
                            NamespaceChange, Comment>;

// A change, with what is to be recorded about it.
struct TableChange {
  Change change;
  model::TableState state = model::TableState::published;  // Only a task's counts.
  std::string operation;
  AuditDetail watermark;
  std::vector<model::TableRead> sources;
  std::optional<model::ColumnLineage> lineage;
  model::WriteLineage derived;
  LOCHAN_FIELDS(required(change), state, operation, watermark, sources, lineage, omit(derived));
};

struct Committed {};
// It is final, and so the only outcome that lets the commit's files be deleted.
struct Refused {
  Error error;
};
// It may have landed, or may yet.
struct Unknown {
  Error error;
};
using CommitOutcome = std::variant<Committed, Refused, Unknown>;

}  // namespace lochan::work
