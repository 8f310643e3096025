#include "worker/link.h"

#include <format>
#include <thread>

#include "base/error.h"

namespace lochan::worker {

Json Link::poll(std::string_view action, const Json& body, Seconds wait, Seconds margin) {
  return post(std::format("/api/v1/workers/{}/{}?wait={:.3f}", identity_.id, action, wait.count()), body,
              wait + margin);
}

Json Link::call(const std::string& lease, std::string_view action, const Json& body) {
  return post(std::format("/api/v1/leases/{}/{}", lease, action), body, answer_limit);
}

Json Link::insist(const std::string& lease, std::string_view action, const Json& body, bool& went_unanswered) {
  const Deadline give_up = deadline_in(identity_.lease);
  for (Seconds pause{0.05};; pause = std::min(pause * 2, Seconds(1))) {
    try {
      return call(lease, action, body);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unreachable) throw;
      went_unanswered = true;
      if (std::chrono::steady_clock::now() > give_up) throw;
    }
    std::this_thread::sleep_for(pause);
  }
}

Json Link::post(std::string target, const Json& body, Seconds time_limit) {
  constexpr std::size_t idle_connections_max = 8;
  const std::vector<std::string>& urls = identity_.server_urls;
  std::list<protocol::Client> taken;
  std::unique_lock lock(mutex_);
  std::size_t moves = identity_.moves;
  if (std::exchange(moves_seen_, moves) != moves) idle_.clear();
  if (idle_.empty()) idle_.emplace_back(urls[moves % urls.size()], identity_.token);
  taken.splice(taken.end(), idle_, idle_.begin());
  lock.unlock();
  protocol::Reply reply;
  try {
    reply = taken.front().send({.method = "POST",
                                .target = std::move(target),
                                .json_body = dump_json(body),
                                .time_limit = time_limit,
                                .interrupted = [&] { return identity_.moves != moves; }});
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::cancelled)
      throw Error(ErrorKind::unreachable, std::format("{} has stopped answering.", taken.front().url()));
    if (error.kind() == ErrorKind::unreachable && urls.size() > 1)
      identity_.moves.compare_exchange_strong(moves, moves + 1);
    throw;
  }
  lock.lock();
  // Each idle connection holds a thread of the server.
  if (idle_.size() < idle_connections_max && moves == moves_seen_) idle_.splice(idle_.begin(), taken);
  lock.unlock();
  return reply.json();
}

}  // namespace lochan::worker
