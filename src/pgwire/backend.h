#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "model/postgres_client.h"

namespace lochan::pgwire {

struct Answer {
  std::optional<std::vector<model::PostgresColumn>> columns;  // Absent for a statement that has no rows.
  std::vector<std::int64_t> parameter_oids;
  std::vector<model::ChangedSetting> changed_settings;
  std::int64_t rows_written = 0;
  // Fills the buffer with the next part of the DataRow messages, and returns the count. That is 0 only at their end.
  // The query may still run, so this may wait, or throw its error. Destroying this cancels it.
  std::function<std::size_t(std::span<char>)> read;
};

// The client, as a statement sees it for as long as its answer is read.
struct Reader {
  std::function<bool()> is_unwanted;                        // Asked several times a second. True cancels the statement.
  std::function<void()> flush;                              // Called before waiting for more rows.
  std::function<std::optional<std::string>()> take_copied;  // For COPY FROM: its next bytes, or none at their end.
};

// What runs one connection's statements.
class Backend {
 public:
  virtual ~Backend() = default;
  // Returns the database's own name.
  virtual std::string sign_in(const std::string& user, const std::string& password, const std::string& database) = 0;
  // Returns when the statement has its first rows, or has ended.
  virtual Answer run(const std::string& sql, const model::PostgresClient& client, Reader reader) = 0;

  // Outside a transaction, each statement commits by itself. Destroying the backend rolls one back, and so does a
  // commit that fails.
  virtual void begin() = 0;
  virtual void commit(bool is_serializable) = 0;
  virtual void roll_back() = 0;
  // Savepoints are numbered from 0. Going back to one keeps it, and forgets the later ones.
  virtual void add_savepoint() = 0;
  virtual void keep_savepoints(std::size_t count) = 0;
  virtual void roll_back_to(std::size_t savepoint) = 0;
};

}  // namespace lochan::pgwire
