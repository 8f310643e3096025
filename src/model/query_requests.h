// What each kind of query asks for. These are stored, so their fields keep their names.
#pragma once

#include "model/result.h"
#include "model/table.h"

namespace lochan::model {

// A request names one of the first five. The others are the verbs of statements that name their own target.
LOCHAN_ENUM(WriteMode, "a mode", create, replace, append, view, merge, insert, update, delete_, alter, rename, drop);

struct SqlTarget {
  TableName table;
  WriteMode mode = WriteMode::create;
  std::string incremental_key;
  bool evolve_schema = false;
  std::optional<std::int64_t> expire_after_days;
  LOCHAN_FIELDS(table, mode, incremental_key, evolve_schema, expire_after_days);
};

// A read, or with a target a write. A statement that names its own target has one only after it has run.
struct SqlQuery {
  std::string sql;
  std::optional<SqlTarget> target;
  std::optional<ResultRequest> result;
  bool arrow_only = false;  // No other form of the result will be asked for, so none need be stored.
  bool preview = false;     // Only the rows up to `max_rows` are needed, so a large result may be left unfinished.
  bool is_for_postgres = false;
  LOCHAN_FIELDS(sql, omit(target), omit(result), omit(arrow_only), omit(preview), omit(is_for_postgres));
};

// Another form of an earlier query's stored result.
struct EncodeQuery {
  ResultRequest result;
  std::string stored_uri;
  LOCHAN_FIELDS(result, stored_uri);
};

// How many of the rows that meet the condition each snapshot wrote.
struct TraceQuery {
  std::string sql;  // The same, as the audit log tells it.
  std::string table, condition;
  LOCHAN_FIELDS(sql, table, condition);
};

LOCHAN_ENUM(LoadFormat, "a file format", csv, jsonl, parquet, arrow);

struct LoadedFile : FileOptions {
  LoadFormat format = LoadFormat::csv;
  std::string file_name;
  bool keep_empty_rows = false;
  LOCHAN_FIELDS(inherited<FileOptions>(this), format, file_name, keep_empty_rows);
};

struct LoadTarget {
  TableName table;
  WriteMode mode = WriteMode::create;
  bool evolve_schema = false, create_missing = false;
  std::string expected_snapshot_id;  // A number, "none", or empty for any.
  std::string batch_id;
  Texts key;  // Of a merge.
  LOCHAN_FIELDS(table, mode, evolve_schema, create_missing, expected_snapshot_id, batch_id, omit(key));
};

struct LoadQuery {
  LoadedFile file;
  Texts sources;  // The tables that the rows were made from, for lineage.
  LoadTarget target;
  std::string upload_uri;
  LOCHAN_FIELDS(file, sources, target, upload_uri);
};

struct QueryTable {
  TableName table;
  LOCHAN_FIELDS(table);
};

// A worker reads the columns of a new external table from its files.
struct ExternalQuery {
  QueryTable target;
  ExternalFiles files;
  LOCHAN_FIELDS(target, files);
};

}  // namespace lochan::model
