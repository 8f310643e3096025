// The supervisor adopts every orphan of its program, so none can slip away by leaving its session. Its standard input
// is the lifeline: when that ends, so does the program.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <fstream>
#include <sstream>

#include "base/process.h"
#include "base/text.h"

namespace lochan {
namespace {

constexpr Seconds census_interval{0.1};
constexpr int cannot_run = 127;

std::string first_line_of(pid_t pid, const char* file) {
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + file), line, '\0');
  return line;
}

std::vector<pid_t> descendants() {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto pid = static_cast<pid_t>(parse_integer(entry.path().filename().native()).value_or(0));
    const std::string status = pid != 0 ? first_line_of(pid, "/stat") : "";
    char state = 0;
    pid_t parent = 0;
    if (std::istringstream(status.substr(status.rfind(')') + 1)) >> state >> parent) children.emplace(parent, pid);
  }
  std::vector<pid_t> found{::getpid()};
  for (std::size_t i = 0; i < found.size(); ++i) {
    while (const auto child = children.extract(found[i])) found.push_back(child.mapped());
  }
  found.erase(found.begin());
  return found;
}

// Without mapped files, which the kernel can drop.
std::int64_t own_bytes_of(const std::vector<pid_t>& pids) {
  std::int64_t pages = 0;
  for (const pid_t pid : pids) {
    std::array<std::int64_t, 3> counts{};  // Mapped, resident and shared.
    std::istringstream(first_line_of(pid, "/statm")) >> counts[0] >> counts[1] >> counts[2];
    pages += counts[1] - counts[2];
  }
  return pages * ::sysconf(_SC_PAGESIZE);
}

[[noreturn]] void become(const char* folder, char** words) {
  ::dup2(supervised_input, STDIN_FILENO);
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const auto descriptor = static_cast<int>(parse_integer(entry.path().filename().native()).value_or(0));
    if (descriptor > STDERR_FILENO) ::fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  if (::chdir(folder) == 0) ::execv(*words, words);
  std::perror(*words);
  std::_Exit(cannot_run);
}

// False while the program lives.
bool reap(pid_t program, Ending& ending) {
  int status = 0;
  for (pid_t pid = 0; (pid = ::waitpid(-1, &status, WNOHANG)) > 0;) {
    if (pid != program) continue;
    ending = WIFSIGNALED(status) ? Ending{.signal = WTERMSIG(status)} : Ending{.code = WEXITSTATUS(status)};
    return true;
  }
  return false;
}

void ask_to_stop() {
  for (const pid_t pid : descendants()) {
    // Bubblewrap would take its sandbox with it at once.
    if (first_line_of(pid, "/comm") != "bwrap\n") ::kill(pid, SIGTERM);
  }
}

Ending watch_over(pid_t program, int child_signals, std::int64_t memory_bytes_max, Seconds grace) {
  std::array<pollfd, 2> watched{{{.fd = STDIN_FILENO, .events = POLLIN}, {.fd = child_signals, .events = POLLIN}}};
  Deadline kill_at = Deadline::max();
  Deadline next_census = deadline_in(census_interval);
  Ending ending{.signal = SIGKILL};
  while (!reap(program, ending) && std::chrono::steady_clock::now() < kill_at) {
    if (memory_bytes_max > 0 && std::chrono::steady_clock::now() >= next_census) {
      if (own_bytes_of(descendants()) > memory_bytes_max) return {.signal = SIGKILL, .ran_out_of_memory = true};
      next_census = deadline_in(census_interval);
    }
    if (::poll(watched.data(), watched.size(), static_cast<int>(census_interval.count() * 1000)) <= 0) continue;
    if (signalfd_siginfo heard{}; watched[1].revents != 0) std::ignore = ::read(child_signals, &heard, sizeof heard);
    if (watched[0].revents == 0) continue;
    watched[0].fd = -1;
    kill_at = deadline_in(grace);
    ask_to_stop();
  }
  return ending;
}

}  // namespace

int supervise(std::span<char*> arguments) {
  if (arguments.size() < 4) return cannot_run;
  ::setsid();
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  const int signals = ::signalfd(-1, &all, SFD_CLOEXEC);
  const pid_t program = ::fork();
  if (program == 0) become(arguments[0], &arguments[3]);
  const Ending ending = program < 0 ? Ending{.code = cannot_run}
                                    : watch_over(program, signals, parse_integer(arguments[1]).value_or(0),
                                                 Seconds(parse_real(arguments[2]).value_or(0)));
  for (pid_t reaped = 0; (reaped = ::waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (reaped > 0) continue;
    for (const pid_t pid : descendants()) ::kill(pid, SIGKILL);
    ::usleep(1000);
  }
  return ::write(STDIN_FILENO, &ending, sizeof ending) == sizeof ending ? 0 : 1;
}

}  // namespace lochan
