// A connection to one of dbt's processes. Each wait ends when the job is stopped.
#pragma once

#include "worker/runtime/job.h"

namespace lochan::worker::dbt {

struct HungUp {};

// The worker makes it, since the sandbox may not make sockets. Connections wait there until dbt has been loaded.
class Listener {
 public:
  explicit Listener(const std::filesystem::path& folder);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  [[nodiscard]] int descriptor() const { return descriptor_; }

 private:
  int descriptor_;
};

class Channel {
 public:
  // Null while nothing listens there.
  static std::unique_ptr<Channel> connect(Job& job, const std::filesystem::path& folder);

  Channel(Job& job, int descriptor) : job_(&job), descriptor_(descriptor) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  void serve(Job& job) { job_ = &job; }

  // These throw HungUp.
  void send(std::string_view bytes);
  void send_file(const std::filesystem::path& path);
  std::string receive_line();
  void receive_file(std::int64_t size, const std::filesystem::path& path);

 private:
  void await(short event) const;
  void receive_more();

  Job* job_;
  int descriptor_;
  std::string received_;
};

}  // namespace lochan::worker::dbt
