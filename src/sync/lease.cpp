#include "sync/lease.h"

#include <unistd.h>

#include <condition_variable>
#include <format>

#include "base/file.h"
#include "base/ids.h"
#include "base/text.h"

namespace lochan::sync {
namespace {

constexpr Seconds lease_span{60};
constexpr Seconds renewal_interval{10};
constexpr std::string_view lease_columns = "sync_id, lease_owner, lease_since, lease_until";

// Process ids mean the same to all who give the same answer.
std::string process_space() {
  return std::format("{} {}", trim(read_file("/proc/sys/kernel/random/boot_id")),
                     std::filesystem::read_symlink("/proc/self/ns/pid").string());
}

bool is_held(const Json& sync) {
  const std::vector<std::string> owner = split(text_or(sync, "lease_owner"), '/');
  if (owner.size() != 3 || text_or(sync, "lease_until") < iso_now()) return false;
  if (owner[0] != process_space()) return true;
  // A process that has ended has no program, even before its parent has noticed.
  std::error_code failure;
  std::ignore = std::filesystem::read_symlink(std::format("/proc/{}/exe", owner[1]), failure);
  return failure != std::errc::no_such_file_or_directory;
}

}  // namespace

Lease::Lease(LogDatabase& log, std::string sync_id)
    : log_(log), sync_id_(std::move(sync_id)), owner_(std::format("{}/{}/{}", process_space(), ::getpid(), new_id())) {
  const auto read = [&] { return log_.select(lease_columns, "lochan_syncs WHERE sync_id = ?", {sync_id_}).at(0); };
  if (const Json before = read(); !is_held(before)) {
    log_.execute(
        "UPDATE lochan_syncs SET lease_owner = ?, lease_since = ?, lease_until = ? WHERE sync_id = ? AND "
        "COALESCE(lease_owner, '') = ?",
        {owner_, iso_now(), iso_in(lease_span), sync_id_, text_or(before, "lease_owner")});
  }
  if (text_or(read(), "lease_owner") != owner_) {
    throw Error(ErrorKind::conflict, std::format("Another run of the sync {} is still active.", sync_id_),
                "Wait for it. If it has died on another machine, its lease ends within a minute.");
  }
  renewer_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!never.wait_for(lock, stop, renewal_interval, [&] { return stop.stop_requested(); })) {
      try {
        renew();
      } catch (const Error&) {
        // The next guarded step finds out whether it mattered.
      }
    }
  });
}

Lease::~Lease() {
  renewer_ = {};
  try {
    log_.execute("UPDATE lochan_syncs SET lease_owner = NULL WHERE sync_id = ? AND lease_owner = ?",
                 {sync_id_, owner_});
  } catch (const Error&) {
    // It runs out by itself.
  }
}

void Lease::renew() {
  log_.execute("UPDATE lochan_syncs SET lease_until = ? WHERE sync_id = ? AND lease_owner = ?",
               {iso_in(lease_span), sync_id_, owner_});
}

// Renewing locks the row, so nobody takes the lease over before the transaction ends.
void Lease::guard(const std::function<void()>& steps, bool is_durable) {
  log_.transaction(
      [&] {
        renew();
        if (log_.select("sync_id", "lochan_syncs WHERE sync_id = ? AND lease_owner = ?", {sync_id_, owner_}).empty())
          throw Error(ErrorKind::lease_lost, "This run has lost its lease, so it stores nothing more.",
                      "Run the sync again.");
        steps();
      },
      is_durable);
}

Json Lease::held(LogDatabase& log) {
  Json running = Json::array();
  for (const Json& sync : log.select(lease_columns, "lochan_syncs")) {
    if (is_held(sync)) running.push_back(pick(sync, {"sync_id", "lease_since"}));
  }
  return running;
}

void Lease::release(LogDatabase& log, const std::string& sync_id) {
  log.execute("UPDATE lochan_syncs SET lease_owner = NULL WHERE sync_id = ?", {sync_id});
}

}  // namespace lochan::sync
