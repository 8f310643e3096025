#include "sync/readers.h"

#include <atomic>
#include <thread>

namespace lochan::sync {

void Readers::use(const std::function<void(connectors::Connection&)>& work) {
  std::unique_lock lock(mutex_);
  freed_.wait(lock, [&] { return stop_reason_ || std::ssize(busy_) < count_; });
  if (stop_reason_) throw Error(*stop_reason_);
  if (idle_.empty()) idle_.emplace_back();
  const auto reader = idle_.begin();
  busy_.splice(busy_.end(), idle_, reader);
  const auto give_back = [&](bool is_usable) {
    lock.lock();
    if (!is_usable) reader->reset();
    idle_.splice(*reader ? idle_.begin() : idle_.end(), busy_, reader);
    freed_.notify_one();
  };
  lock.unlock();
  try {
    if (!*reader) {
      auto opened = source_.open_reader();
      const std::scoped_lock opening(mutex_);
      *reader = std::move(opened);
    }
    work(**reader);
  } catch (...) {
    give_back(!source_.replaces_readers());
    if (stop_reason_) throw Error(*stop_reason_);
    throw;
  }
  give_back(true);
}

void Readers::stop(const Error& reason) {
  const std::scoped_lock lock(mutex_);
  if (!stop_reason_) stop_reason_ = reason;
  for (const auto& reader : busy_) {
    if (reader) reader->interrupt();
  }
  freed_.notify_all();
}

void Readers::check_not_stopped() const {
  const std::scoped_lock lock(mutex_);
  if (stop_reason_) throw Error(*stop_reason_);
}

void run_in_parallel(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::once_flag first;
  std::exception_ptr failure;
  const auto serve = [&] {
    try {
      for (std::size_t index = 0; (index = next++) < count;) work(index);
    } catch (...) {
      next = count;
      std::call_once(first, [&] { failure = std::current_exception(); });
    }
  };
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min(threads, count)) others.emplace_back(serve);
    serve();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace lochan::sync
