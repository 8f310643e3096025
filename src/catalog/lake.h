#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "catalog/tables.h"
#include "iceberg/metadata.h"
#include "metastore/metastore.h"
#include "storage/store.h"

namespace lochan::catalog {

// The metastore and the store together, with the table metadata last read from it. Thread-safe.
class Lake {
 public:
  Lake(metastore::Metastore& shared_metastore, storage::Store& shared_store)
      : metastore(shared_metastore), store(shared_store) {}

  // The metadata that the table's row points to.
  std::shared_ptr<const iceberg::TableMetadata> metadata(const Table& table);
  void remember(const std::string& location, std::shared_ptr<const iceberg::TableMetadata> metadata);

  // Makes this server's commits to one table take turns. Correctness rests on the metastore, not on this.
  std::mutex& commit_mutex(const TableName& name);

  metastore::Metastore& metastore;
  storage::Store& store;

 private:
  struct Cached {
    std::string location;
    std::shared_ptr<const iceberg::TableMetadata> metadata;
  };

  std::mutex cache_mutex_;
  std::map<std::string, Cached> cache_;  // By table id.
  std::size_t cache_weight_ = 0;
  std::array<std::mutex, 64> commit_mutexes_;
};

}  // namespace lochan::catalog
