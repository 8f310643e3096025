// A statement that came through the PostgreSQL port, and the columns of its answer.
#pragma once

#include "model/common.h"

namespace lochan::model {

// The first is made when a table needs it. The second exists only within a transaction.
inline constexpr std::string_view public_schema = "public", temporary_schema = "pg_temp";

struct PostgresParameter {
  std::int64_t oid = 0;             // 0 leaves the type to the statement.
  std::optional<std::string> text;  // Absent for NULL.
  LOCHAN_FIELDS(oid, omit(text));
};

LOCHAN_ENUM(CopyKind, "a format of COPY", text, csv, binary);

struct CopyFormat {
  CopyKind kind = CopyKind::text;
  std::string delimiter, null, quote, escape;  // All but `null` have one character.
  bool has_header = false, checks_header = false;
  Texts always_quoted, never_null, null_if_quoted;  // Columns of a CSV, or "*".
  LOCHAN_FIELDS(kind, delimiter, null, quote, escape, has_header, checks_header, always_quoted, never_null,
                null_if_quoted);
};

// What a worker is told beside the SQL.
struct PostgresClient {
  std::string database;
  Texts search_path;       // The namespaces in which a table's bare name is looked for.
  Texts temporary_tables;  // Their bare names never mean another table.
  Time transaction_start;
  std::int64_t process_id = 0;
  TextMap settings;
  std::vector<PostgresParameter> parameters;
  std::vector<int> formats;  // As in a Bind message: 1 is binary.
  bool only_describes = false;
  bool may_write = false;
  std::optional<CopyFormat> copy;  // Of a query whose rows are sent as COPY's, or of an INSERT that takes them.
  std::string upload_uri;          // Holds those that it takes.
  Texts copied_columns;            // Empty for all.
  LOCHAN_FIELDS(database, search_path, omit(temporary_tables), transaction_start, process_id, settings, parameters,
                formats, only_describes, may_write, omit(copy), omit(upload_uri), omit(copied_columns));
};

// By set_config.
struct ChangedSetting {
  std::string name, value;
  bool is_local = false;
  LOCHAN_FIELDS(name, value, is_local);
};

struct PostgresColumn {
  std::string name;
  std::int64_t oid = 0;
  int bytes = -1, modifier = -1;
  LOCHAN_FIELDS(name, oid, bytes, modifier);
};

}  // namespace lochan::model
