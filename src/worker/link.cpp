#include "worker/link.h"

#include <format>

#include "base/json.h"

namespace lochan::worker {

Json Link::poll(std::string_view action, const Json& body, Seconds wait) {
  return post(std::format("/api/v1/workers/{}/{}?wait={:.3f}", identity_.id, action, wait.count()), body, wait);
}

Json Link::call(const std::string& lease, std::string_view action, const Json& body) {
  return post(std::format("/api/v1/leases/{}/{}", lease, action), body, {});
}

Json Link::post(std::string target, const Json& body, Seconds wait) {
  constexpr Seconds answer_limit{120};
  constexpr std::size_t idle_connections_max = 8;
  std::list<protocol::Client> taken;
  std::unique_lock lock(mutex_);
  if (idle_.empty()) idle_.emplace_back(identity_.server_url, identity_.token);
  taken.splice(taken.end(), idle_, idle_.begin());
  lock.unlock();
  const protocol::Reply reply = taken.front().send(
      {.method = "POST", .target = std::move(target), .json_body = dump_json(body), .time_limit = wait + answer_limit});
  lock.lock();
  // Each idle connection holds a thread of the server.
  if (idle_.size() < idle_connections_max) idle_.splice(idle_.begin(), taken);
  lock.unlock();
  return reply.json();
}

}  // namespace lochan::worker
