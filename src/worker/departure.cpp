#include "worker/departure.h"

#include <sysexits.h>

#include <format>
#include <thread>

#include "base/error.h"
#include "base/log.h"

namespace lochan::worker {
namespace {

constexpr std::chrono::seconds farewell_limit{3};

bool say_farewell(Link& link, const Json& body, Seconds wait) {
  try {
    link.poll("leave", body, wait, farewell_limit);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void Departure::leave(Seconds grace) {
  using Clock = std::chrono::steady_clock;
  is_leaving_ = true;
  const Deadline end = deadline_in(grace);
  for (Link link(identity_); Clock::now() < end + farewell_limit; std::this_thread::sleep_for(Seconds(0.2))) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(std::max(end - Clock::now(), Clock::duration()));
    if (say_farewell(link, {{"grace_milliseconds", left.count()}}, left)) break;
  }
  exit(0);
}

void Departure::give_up(std::string_view why) {
  // Once the server has let the worker go, its slots are bound to be refused.
  while (is_leaving_.exchange(true)) std::this_thread::sleep_for(farewell_limit);
  log_error(std::format("The worker is stopping: {}", why));
  Link link(identity_);
  say_farewell(link, {{"is_lost", true}}, {});
  exit(EX_TEMPFAIL);
}

void Departure::exit(int code) {
  std::error_code ignored;
  std::filesystem::remove_all(spill_folder_, ignored);
  std::_Exit(code);
}

}  // namespace lochan::worker
