#pragma once

#include <thread>

#include "sync/log_database.h"

namespace lochan::sync {

// The right to run one sync. It ends with this object, with its process if that is on this machine, or a minute after
// the last renewal. Throws `conflict` if another run holds it.
class Lease {
 public:
  Lease(LogDatabase& log, std::string sync_id);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  // Does the steps in one transaction, unless the lease is lost, which throws `lease_lost`.
  void guard(const std::function<void()>& steps, bool is_durable = true);

  // The syncs that are running: {sync_id, lease_since}.
  static Json held(LogDatabase& log);
  static void release(LogDatabase& log, const std::string& sync_id);

 private:
  void renew();

  LogDatabase& log_;
  std::string sync_id_;
  std::string owner_;
  std::jthread renewer_;
};

}  // namespace lochan::sync
