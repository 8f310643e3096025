#pragma once

#include <string>

#include <list>
#include <mutex>
#include "base/json_fwd.h"
#include "protocol/client.h"

namespace lochan::worker {

struct Identity {
  std::string id;
  std::string server_url;
  std::string token;
};

// A connection to the server, and one more for each thread that calls at the same time.
class Link {
 public:
  explicit Link(Identity identity) : identity_(std::move(identity)) {}

  // A long poll on one of the worker's own routes.
  Json poll(std::string_view action, const Json& body, Seconds wait);
  // A call about a piece of work.
  Json call(const std::string& lease, std::string_view action, const Json& body);

 private:
  Json post(std::string target, const Json& body, Seconds wait);

  Identity identity_;
  std::mutex mutex_;
  std::list<protocol::Client> idle_;
};

}  // namespace lochan::worker
