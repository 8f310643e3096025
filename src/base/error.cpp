#include "base/error.h"

#include <cerrno>
#include <filesystem>
#include <format>
#include <system_error>

namespace lochan {

Error system_failure(std::string_view action, std::string_view subject) {
  const int code = errno;
  return {ErrorKind::storage, std::format("Cannot {} {}: {}.", action, subject, std::generic_category().message(code)),
          code == ENOSPC || code == EDQUOT ? "Free some disk space and try again." : ""};
}

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorKind::out_of_memory, "The machine ran out of memory."};
  } catch (const std::filesystem::filesystem_error& error) {
    return {ErrorKind::storage, std::format("Cannot use {}: {}.", error.path1().string(), error.code().message())};
  } catch (const std::exception& error) {
    return {ErrorKind::internal, error.what()};
  }
}

}  // namespace lochan
