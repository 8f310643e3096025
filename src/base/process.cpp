#include "base/process.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <format>

#include "base/error.h"
#include "base/text.h"
#include "base/variables.h"

namespace lochan {
namespace {

constexpr int output_tick_milliseconds = 50;

class SocketPair {
 public:
  SocketPair() {
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends_.data()) != 0)
      throw system_failure("make", "a socket");
  }
  SocketPair(const SocketPair&) = delete;
  SocketPair& operator=(const SocketPair&) = delete;
  ~SocketPair() { std::ranges::for_each(ends_, ::close); }

  [[nodiscard]] int ours() const { return ends_[0]; }
  [[nodiscard]] int theirs() const { return ends_[1]; }
  void close_theirs() { ::close(std::exchange(ends_[1], -1)); }

 private:
  std::array<int, 2> ends_{-1, -1};
};

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

pid_t start_supervisor(const Launch& launch, int output, int lifeline) {
  std::vector<std::string> words{std::filesystem::read_symlink("/proc/self/exe").parent_path() / "lochan",
                                 std::string(supervise_word), launch.folder, std::to_string(launch.memory_bytes_max),
                                 std::to_string(launch.kill_grace.count())};
  words.insert(words.end(), launch.words.begin(), launch.words.end());
  std::vector<std::string> variables;
  for (const auto& [name, value] : launch.variables)
    variables.insert(variables.end(), std::format("{}={}", name, value));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, lifeline, STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) posix_spawn_file_actions_adddup2(&actions, output, stream);
  if (launch.input >= 0) {
    posix_spawn_file_actions_adddup2(&actions, launch.input, supervised_input);
  } else {
    posix_spawn_file_actions_addopen(&actions, supervised_input, "/dev/null", O_RDONLY, 0);
  }
  pid_t pid = 0;
  errno =
      posix_spawn(&pid, words[0].c_str(), &actions, nullptr, pointers_to(words).data(), pointers_to(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (errno != 0) throw system_failure("run", words[0]);
  return pid;
}

// Until the supervisor has spoken or gone, and nothing more is to be read.
void relay(int output, int lifeline, const std::function<void(std::string_view)>& take_output) {
  std::array<pollfd, 2> watched{{{.fd = output, .events = POLLIN}, {.fd = lifeline, .events = POLLIN}}};
  std::string buffer(1U << 16U, '\0');
  while (true) {
    const bool is_ready = ::poll(watched.data(), watched.size(), output_tick_milliseconds) > 0;
    const auto count = is_ready && watched[0].revents != 0 ? ::read(output, buffer.data(), buffer.size()) : -1;
    if (count == 0) watched[0].fd = -1;
    if (count <= 0 && is_ready && watched[1].revents != 0) return;
    take_output(std::string_view(buffer).substr(0, std::max<ssize_t>(count, 0)));
  }
}

}  // namespace

std::string Ending::in_words() const {
  if (ran_out_of_memory) return "passed its memory limit";
  return signal != 0 ? std::format("was killed by signal {} ({})", signal, strsignal(signal))
                     : std::format("exited with {}", code);
}

Ending run_supervised(const Launch& launch, const std::function<void(std::string_view)>& take_output) {
  SocketPair output;
  SocketPair lifeline;
  const pid_t supervisor = start_supervisor(launch, output.theirs(), lifeline.theirs());
  output.close_theirs();
  lifeline.close_theirs();
  std::exception_ptr failure;
  try {
    relay(output.ours(), lifeline.ours(), take_output);
  } catch (...) {
    failure = std::current_exception();
    ::shutdown(lifeline.ours(), SHUT_WR);
    relay(output.ours(), lifeline.ours(), [](std::string_view) {});
  }
  Ending ending;
  if (::read(lifeline.ours(), &ending, sizeof ending) != sizeof ending) ending = {.signal = SIGKILL};
  ::waitpid(supervisor, nullptr, 0);
  if (failure) std::rethrow_exception(failure);
  return ending;
}

std::string program_path() {
  Dl_info library{};
  ::dladdr(reinterpret_cast<void*>(&OpenSSL_version), &library);
  const auto prefix = std::filesystem::path(library.dli_fname).parent_path().parent_path();
  return std::format("{}:{}", variable("PATH").value_or("/usr/bin:/bin"), (prefix / "bin").string());
}

std::optional<std::filesystem::path> find_program(const std::string& name) {
  for (const std::string& folder : split(program_path(), ':')) {
    auto path = std::filesystem::path(folder) / name;
    if (path.is_absolute() && ::access(path.c_str(), X_OK) == 0) return path;
  }
  return std::nullopt;
}

Variables variables_starting_with(std::initializer_list<std::string_view> starts) {
  Variables found;
  for (char* const* each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    const auto equals = entry.find('=');
    if (std::ranges::any_of(starts, [&](std::string_view start) { return entry.starts_with(start); }))
      found.emplace(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return found;
}

Variables variables_for_uv() {
  Variables variables =
      variables_starting_with({"UV_", "HOME=", "XDG_", "SSL_CERT_",
                               "HTTP_PROXY=", "HTTPS_PROXY=", "NO_PROXY=", "http_proxy=", "https_proxy=", "no_proxy="});
  variables.insert({{"PATH", program_path()}, {"UV_PYTHON_DOWNLOADS", "never"}, {"UV_NO_PROGRESS", "1"}});
  return variables;
}

}  // namespace lochan
