#pragma once

#include <functional>
#include <mutex>

#include "connectors/connection.h"
#include "sync/credentials.h"

namespace lochan::sync {

// Where syncs and their state are kept: SQLite, DuckDB, PostgreSQL, MySQL, or SQL Server. Thread-safe. A statement that
// fails throws a Stop.
class LogDatabase {
 public:
  LogDatabase(const Credentials& credentials, const std::string& id);

  void create_tables();
  void drop_tables();
  // Of one sync, or with an empty id of all.
  void forget(const std::string& sync_id);

  // Each ? takes the next value. Rows are objects of texts and nulls.
  Json select(std::string_view columns, std::string_view rest, std::initializer_list<Json> values = {});
  void execute(std::string_view sql, std::initializer_list<Json> values = {});
  void insert(std::string_view table, const Json& row);
  // One that is not durable may be lost with the power, unless a durable one has followed.
  void transaction(const std::function<void()>& steps, bool is_durable = true);

 private:
  [[nodiscard]] std::string literal(const Json& value) const;
  std::vector<connectors::Row> run(std::string_view sql, std::initializer_list<Json> values = {});

  std::recursive_mutex mutex_;
  connectors::Product product_;

  std::function<std::vector<connectors::Row>(const std::string&)> query_;
};

}  // namespace lochan::sync
