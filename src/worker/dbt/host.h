// Runs dbt in the sandbox. Loading it takes over a second, so one process stays for each project, and forks for each
// connection.
#pragma once

#include <future>
#include <thread>

#include "base/file.h"
#include "worker/dbt/channel.h"
#include "worker/dbt/messages.h"

namespace lochan::worker::dbt {

// What a Python model or a download needs. Each gets a process of its own, which may use the network.
struct PrivateNeeds {
  std::optional<Texts> model_packages;
};

class Host {
 public:
  using Server = std::function<Answer(const Request&, Channel&)>;

  Host(Job& job, std::filesystem::path project_folder, std::optional<PrivateNeeds> needs = {});

  // An error ends the connection, and the next order gets a new one.
  Result carry_out(Order order, const Server& serve = {});
  // Lets the slot's next task of the same run go on with this process, which saves most of a short task's time. Only
  // for one that has seen no rows.
  void leave_for_next_task();

 private:
  void connect();
  std::string begin(const Order& order);  // Gives the first reply.
  void start_shared(std::unique_ptr<File> lock);
  void start_private(const PrivateNeeds& needs);
  [[nodiscard]] Error failure_of_process();

  Job& job_;
  std::filesystem::path project_folder_;
  std::filesystem::path folder_;  // The same, unless the process is private.
  std::optional<PrivateNeeds> needs_;
  std::future<std::string> last_words_;  // Of a process that this object started.
  std::jthread private_process_;
  std::unique_ptr<Channel> channel_;
};

}  // namespace lochan::worker::dbt
