#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "storage/cloud.h"
#include "storage/lru.h"
#include "storage/store.h"

namespace lochan::storage {

// One store over the local disk and the buckets of all environments. It caches blocks of tables' files from buckets.
class Mounts final : public Store {
 public:
  using Connect = std::shared_ptr<Store> (*)(const Place&);

  Mounts(Store& local, std::size_t cache_bytes, Connect connect = connect_to_cloud)
      : local_(local), connect_(connect), blocks_(cache_bytes) {}

  // Cheap if nothing has changed. The bucket is first contacted when it is used.
  void mount(const Place& place);

  std::unique_ptr<Reader> open(const std::string& uri) override;
  std::unique_ptr<Writer> create(const std::string& uri, Durability durability) override;
  bool exists(const std::string& uri) override;
  std::vector<ObjectInfo> list(const std::string& folder, Depth depth) override;
  [[nodiscard]] bool is_remote(const std::string& uri) const override { return !uri.starts_with("file:"); }
  void discard(const std::string& uri) noexcept override;
  void discard_below(const std::string& prefix) noexcept override;

 private:
  struct Mount {
    Place place;
    std::shared_ptr<Store> store;
  };

  Mount& mount_of(const std::string& uri);
  std::shared_ptr<Store> store_of(const std::string& uri);

  Store& local_;
  Connect connect_;
  Lru blocks_;
  std::mutex mutex_;
  std::map<std::string, Mount> mounts_;  // By root.
};

}  // namespace lochan::storage
