#include "worker/dbt/host.h"

#include <fcntl.h>

#include <format>

#include "base/codec.h"
#include "base/text.h"
#include "worker/programs/confinement.h"
#include "worker/programs/python_environment.h"
#include "worker/python_sources.h"

namespace lochan::worker::dbt {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t last_words_bytes_max = 4096;

struct Spare {
  RunId run;
  std::filesystem::path folder;
  std::unique_ptr<Channel> channel;
};

Spare& spare() {
  thread_local Spare kept;
  return kept;
}

std::string embedded_file(std::string_view file) {
  const auto& sources = python_sources();
  return std::ranges::find(sources, std::format("worker/lochan_dbt/{}", file), &project::SourceFile::path)->content;
}

std::shared_ptr<PythonEnvironment> environment_for(Job& job, const std::optional<PrivateNeeds>& needs) {
  Requirements requirements{.python = ">=3.11,<3.14",
                            .pinned = embedded_file("requirements.txt"),
                            .preparation = "lochan_dbt.prepare",
                            .revision = embedded_file("prepare.py") + embedded_file("shortcuts.py")};
  if (const auto packages = needs.and_then([](const PrivateNeeds& each) { return each.model_packages; })) {
    requirements.pinned += embedded_file("model_requirements.txt");
    requirements.asked = *packages;
  }
  return std::make_shared<PythonEnvironment>(job, requirements);
}

Launch launch_in(Job& job, const fs::path& folder, const fs::path& project, const PythonEnvironment& environment) {
  const bool is_private = folder != project;
  write_python_sources(folder / "own");
  // What a failed process has left may be what made it fail.
  if (!fs::remove(folder / "ended_well")) fs::remove_all(folder / "state");
  fs::remove_all(folder / "home");
  for (const char* name : {"state", "home"}) fs::create_directory(folder / name);
  Launch launch{.words = {environment.python(), "-s", "-B", "-u", "-m", "lochan_dbt", folder, project},
                .variables = {{"PATH", "/usr/local/bin:/usr/bin:/bin"},
                              {"HOME", folder / "home"},
                              {"TMPDIR", folder / "home"},
                              {"LANG", "C.UTF-8"},
                              {"TZ", "UTC"},
                              {"PYTHONHASHSEED", "0"},  // The order of a set must not change rendered SQL.
                              {"DO_NOT_TRACK", "1"}},
                .folder = folder / "own",
                .memory_bytes_max = job.resources.settings.tasks.memory_bytes};
  if (is_private) {
    launch.variables.merge(variables_starting_with(
        {"SSL_CERT_", "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=", "http_proxy=", "https_proxy=", "no_proxy="}));
  }
  Openings openings{.readable = {environment.folder(), folder / "own", project / "code"},
                    .writable = {folder / "state", folder / "home"},
                    .has_network = is_private};
  if (is_private) openings.readable.push_back(project / "state");
  openings.add_installation(environment.interpreter());
  confine(job, std::move(openings), launch);
  return launch;
}

}  // namespace

Host::Host(Job& job, fs::path project_folder, std::optional<PrivateNeeds> needs)
    : job_(job),
      project_folder_(std::move(project_folder)),
      folder_(needs ? private_folder(job) : project_folder_),
      needs_(std::move(needs)) {
  Spare earlier = std::exchange(spare(), {});
  if (!earlier.channel || earlier.run != task_of(job).run_id || earlier.folder != folder_) return;
  channel_ = std::move(earlier.channel);
  channel_->serve(job);
}

void Host::leave_for_next_task() {
  if (task_of(job_).run_id) spare() = {task_of(job_).run_id, folder_, std::move(channel_)};
}

// The thread, and with it the process, ends when that has long been idle, or with this slot.
void Host::start_shared(std::unique_ptr<File> lock) {
  auto environment = environment_for(job_, needs_);
  Launch launch = launch_in(job_, folder_, project_folder_, *environment);
  fs::remove(folder_ / "out_of_memory");
  std::packaged_task run([launch = std::move(launch), environment, folder = folder_, lock = std::move(lock),
                          listener = std::make_unique<Listener>(folder_)]() mutable {
    // The task outlives this call, for as long as someone may ask for its result.
    const auto held = std::tuple(std::move(lock), std::move(environment));
    const auto listening = std::move(listener);
    launch.input = listening->descriptor();
    std::string tail;
    const Ending ending = run_supervised(launch, [&](std::string_view piece) {
      tail += piece;
      tail.erase(0, tail.size() - std::min(tail.size(), last_words_bytes_max));
      if (!piece.empty()) File(folder / "output", O_WRONLY | O_CREAT | O_TRUNC).write(tail);
    });
    if (ending.ran_out_of_memory) replace_file(folder / "out_of_memory", {});
    if (ending.is_success()) replace_file(folder / "ended_well", {});
    return std::format("It {}. {}", ending.in_words(), trim(tail));
  });
  last_words_ = run.get_future();
  std::thread(std::move(run)).detach();
}

void Host::start_private(const PrivateNeeds& needs) {
  const auto environment = environment_for(job_, needs);
  std::packaged_task run([this, launch = launch_in(job_, folder_, project_folder_, *environment), environment,
                          listener = std::make_unique<Listener>(folder_)](const std::stop_token& stop) mutable {
    const auto listening = std::move(listener);
    launch.input = listening->descriptor();
    const auto tick = [&] {
      if (stop.stop_requested()) throw Error(ErrorKind::cancelled, "It is no longer needed.");
    };
    const ProgramOutput output = run_logged(job_, launch, tick);
    return std::format("It {}. {}", output.ending.in_words(), output.tail);
  });
  last_words_ = run.get_future();
  private_process_ = std::jthread(std::move(run));
}

void Host::connect() {
  if (needs_ && !private_process_.joinable()) start_private(*needs_);
  while (!(channel_ = Channel::connect(job_, folder_))) {
    job_.check_not_stopped();
    if (last_words_.valid()) throw HungUp();
    if (auto lock = std::make_unique<File>(fs::path(folder_) += ".lock", O_RDWR | O_CREAT); lock->try_lock()) {
      start_shared(std::move(lock));
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
}

Error Host::failure_of_process() {
  // Its whole sandbox may be ending.
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  job_.check_not_stopped();
  if (fs::exists(folder_ / "out_of_memory")) {
    return {ErrorKind::out_of_memory, "dbt's processes passed their memory limit.",
            "Read fewer rows in templates, or raise LOCHAN_RUN__TASK_MEMORY_LIMIT."};
  }
  if (last_words_.valid() && last_words_.wait_for(Seconds(0)) == std::future_status::ready)
    return failure_with_code(job_, model::FailureCode::no_runtime, "dbt has ended. " + last_words_.get());
  if (!needs_ && !Channel::connect(job_, folder_)) {
    // It belonged to another slot, whose work was stopped. Nothing has been committed, so the job can begin again.
    return {ErrorKind::commit_conflict, "dbt's process was ended.", "Try again."};
  }
  if (fs::exists(folder_ / "output")) job_.log(read_file(folder_ / "output"));
  return failure_with_code(job_, model::FailureCode::build_failed, "dbt's process ended before it had finished.",
                           "See the task's log. A template may have recursed without end.");
}

std::string Host::begin(const Order& order) {
  const bool is_new = !channel_;
  if (is_new) connect();
  try {
    channel_->send(encode_text(order) + '\n');
    return channel_->receive_line();
  } catch (const HungUp&) {
    if (is_new) throw;
  }
  channel_.reset();  // A process that has waited for some seconds leaves.
  return begin(order);
}

Result Host::carry_out(Order order, const Server& serve) {
  order.seconds = static_cast<std::int64_t>(std::min(job_.resources.settings.query_timeout.count(), 1e9)) + 60;
  try {
    for (std::string line = begin(order);; line = channel_->receive_line()) {
      auto request = decode_text<Request>(line);
      if (request.ask == Ask::done) return std::move(request.result);
      if (request.ask == Ask::log) {
        job_.log(request.text);
      } else if (!serve) {
        throw Error(ErrorKind::invalid, "dbt asked for a table while it only read the project.");
      } else if (const Answer answer = serve(request, *channel_); request.ask != Ask::fetch) {
        channel_->send(encode_text(answer) + '\n');
      }
    }
  } catch (const HungUp&) {
    channel_.reset();
    throw failure_of_process();
  } catch (...) {
    channel_.reset();
    throw;
  }
}

}  // namespace lochan::worker::dbt
