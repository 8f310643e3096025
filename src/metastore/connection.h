#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/json_fwd.h"

namespace lochan::metastore {

// One connection to the database, for one thread at a time. Parameters are written ?1, ?2 and so on. A row is a JSON
// object by column name; columns declared JSON or BOOLEAN come and go as such.
class Connection {
 public:
  virtual ~Connection() = default;

  // Returns the number of rows changed. `rows`, if not null, receives those selected.
  virtual std::int64_t run(std::string_view sql, std::span<const Json> parameters, Json* rows) = 0;
  virtual void run_script(const std::string& statements) = 0;

  virtual void begin_read() = 0;
  virtual void begin_write(bool is_durable) = 0;
  virtual void commit() = 0;
  virtual void roll_back() noexcept = 0;
};

std::unique_ptr<Connection> connect_to_sqlite(const std::filesystem::path& file);

}  // namespace lochan::metastore
